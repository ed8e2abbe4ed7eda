// The contract of a multi-agent algorithm. Lists have an entry for each agent, in the order of their sorted ids.
import type { Tensor } from '../../engine/index.js';
import type { AgentSpec } from '../../env/team.js';
import type { NetworkSpec } from '../../nn/network.js';
import type {
  CommonDefinition,
  Context,
  Loss,
  OnPolicyBatch,
  OnPolicyDefinition,
  ReplayLoss,
  TransitionBatch,
} from './definition.js';
import type { ValuesOf } from './hyperparameters.js';
import type { TEAM_HYPERPARAMETERS } from './shared-hyperparameters.js';

type TeamKind = keyof typeof TEAM_HYPERPARAMETERS;
export type TeamSchemaOf<K extends TeamKind, Own> = Omit<(typeof TEAM_HYPERPARAMETERS)[K], keyof Own> & Own;

type TeamContext<Schema> = Omit<Context<Schema>, 'actionSpace'>;

/** One agent's side of a batch of observations. */
export interface AgentView extends AgentSpec {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows]: 1 where the agent is in the episode. Its other columns mean nothing elsewhere. */
  readonly present: Tensor;
}

export interface AgentTransitions extends AgentView, Omit<TransitionBatch, 'weight'> {
  /** [rows]: 1 where it is in the episode afterwards, or was only cut off. */
  readonly nextPresent: Tensor;
}

interface CommonTeamDefinition<K extends TeamKind, Own, Output extends string>
  extends Omit<CommonDefinition<Own, TeamSchemaOf<K, Own>, string, Output>, 'networks' | 'act' | 'multiAgent'> {
  kind: K;
  multiAgent: true;
  /** Each says which agents it `observes`. A loss that trains `actor` trains all that are named `actor/…`. */
  networks(context: { agents: readonly AgentSpec[]; hp: ValuesOf<TeamSchemaOf<K, Own>> }): Record<string, NetworkSpec>;
  /** Anything beside the action has one number per row. */
  act(
    context: TeamContext<TeamSchemaOf<K, Own>> & { agents: readonly AgentView[]; deterministic: boolean },
  ): ({ action: Tensor } & Record<Output, Tensor>)[];
  value?(context: TeamContext<TeamSchemaOf<K, Own>> & { agents: readonly AgentView[] }): Tensor[];
}

export interface OnPolicyTeamDefinition<Own, Output extends string>
  extends CommonTeamDefinition<'on-policy', Own, Output>,
    Pick<OnPolicyDefinition<Own>, 'stopEarly'> {
  losses: Record<
    string,
    Loss<
      TeamContext<TeamSchemaOf<'on-policy', Own>> & { batch: readonly (AgentView & OnPolicyBatch<NoInfer<Output>>)[] }
    >
  >;
}

export type TeamReplayContext<Schema> = TeamContext<Schema> & { batch: readonly AgentTransitions[] };

export interface OffPolicyTeamDefinition<Own> extends CommonTeamDefinition<'off-policy', Own, never> {
  losses: Record<string, ReplayLoss<TeamReplayContext<TeamSchemaOf<'off-policy', Own>>>>;
}
