// The types of a multi-agent algorithm's definition. Lists have an entry for each agent, in the order of their sorted
// ids.
import type { Tensor } from '../../engine/index.js';
import type { AgentSpec } from '../../env/team.js';
import type { NetworkSpec } from '../../nn/network.js';
import type {
  AlgorithmContext,
  CommonDefinition,
  Loss,
  OnPolicyBatch,
  OnPolicyDefinition,
  ReplayLoss,
  TransitionBatch,
} from './definition.js';
import type { HyperparameterSchema, HyperparameterValues } from './hyperparameters.js';
import type { TEAM_HYPERPARAMETERS } from './shared-hyperparameters.js';

type TeamKind = keyof typeof TEAM_HYPERPARAMETERS;
export type TeamSchemaOf<K extends TeamKind, Own> = Omit<(typeof TEAM_HYPERPARAMETERS)[K], keyof Own> & Own;

type TeamContext<Schema> = Omit<AlgorithmContext<Schema>, 'actionSpace'>;

/** One agent's id and spaces, with its part of a team's batch of observations. */
export interface AgentView extends AgentSpec {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows]: 1 where the agent is in the episode. In the other rows, the agent's other columns are meaningless. */
  readonly present: Tensor;
}

/** One agent's part of a team's minibatch from replay. */
export interface AgentTransitions extends AgentView, Omit<TransitionBatch, 'weight'> {
  /** [rows]: 1 where the agent is still in the episode after the step, or was truncated and not terminated. */
  readonly nextPresent: Tensor;
}

/** What a multi-agent algorithm's `act` is given. `agents` is in the order of the sorted ids. */
export type TeamActContext<Schema = HyperparameterSchema> = TeamContext<Schema> & {
  agents: readonly AgentView[];
  deterministic: boolean;
};

interface CommonTeamDefinition<K extends TeamKind, Own, Output extends string>
  extends Omit<CommonDefinition<Own, TeamSchemaOf<K, Own>, string, Output>, 'networks' | 'act' | 'multiAgent'> {
  kind: K;
  multiAgent: true;
  /**
   * Each network lists the agents that it `observes`. A loss that trains `actor` trains every network named `actor/…`.
   */
  networks(context: {
    agents: readonly AgentSpec[];
    hp: HyperparameterValues<TeamSchemaOf<K, Own>>;
  }): Record<string, NetworkSpec>;
  /** Returns an entry for each agent. Each tensor other than `action` must have one number per row. */
  act(context: TeamActContext<TeamSchemaOf<K, Own>>): ({ action: Tensor } & Record<Output, Tensor>)[];
  value?(context: TeamContext<TeamSchemaOf<K, Own>> & { agents: readonly AgentView[] }): Tensor[];
}

export interface OnPolicyTeamDefinition<Own, Output extends string>
  extends CommonTeamDefinition<'on-policy', Own, Output>,
    Pick<OnPolicyDefinition<Own>, 'stopEarly'> {
  /** As for a single agent, with an entry for each agent. */
  logProb?(
    context: TeamContext<TeamSchemaOf<'on-policy', Own>> & { agents: readonly (AgentView & { action: Tensor })[] },
  ): Tensor[];
  losses: Record<
    string,
    Loss<
      TeamContext<TeamSchemaOf<'on-policy', Own>> & { batch: readonly (AgentView & OnPolicyBatch<NoInfer<Output>>)[] }
    >
  >;
}

/** What a loss of an off-policy multi-agent algorithm is given. `batch` is in the order of the sorted ids. */
export type TeamReplayContext<Schema = HyperparameterSchema> = TeamContext<Schema> & {
  batch: readonly AgentTransitions[];
};

export interface OffPolicyTeamDefinition<Own> extends CommonTeamDefinition<'off-policy', Own, never> {
  losses: Record<string, ReplayLoss<TeamReplayContext<TeamSchemaOf<'off-policy', Own>>>>;
}
