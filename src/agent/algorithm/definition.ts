import { isRecord, type z } from '../../core/options.js';
import type { Tensor } from '../../engine/index.js';
import type { Space } from '../../env/spaces.js';
import type { Noise } from '../../nn/distributions.js';
import type { NetOptions, Network, NetworkSpec, netSchema } from '../../nn/network.js';
import type { HyperparameterSchema, Hyperparameters, TracedValuesOf, ValuesOf } from './hyperparameters.js';
import type { LlmKind } from './llm-hyperparameters.js';
import type { Kind, SHARED_HYPERPARAMETERS } from './shared-hyperparameters.js';

export const ACTION_KINDS = ['Discrete', 'MultiDiscrete', 'MultiBinary', 'Box'] as const;

/** What every function of an algorithm is given. */
export interface Context<Schema = HyperparameterSchema, Name extends string = string> {
  nets: Readonly<Record<Name, Network>>;
  /** The trailing copies of the networks that have one. */
  targets: Readonly<Record<Name, Network>>;
  hp: TracedValuesOf<Schema>;
  actionSpace: Space;
  noise: Noise;
}

export interface ActContext<Schema = HyperparameterSchema, Name extends string = string> extends Context<Schema, Name> {
  /** [rows, features]: normalised, with discrete parts one-hot. */
  observation: Tensor;
  /** [rows, choices], 1 for a legal action. Undefined for Box actions. */
  actionMask: Tensor | undefined;
  deterministic: boolean;
}

/** A minibatch of a rollout. `Output` names what `act` returned beside the action. */
export type OnPolicyBatch<Output extends string = string> = {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows, actionSpace.size], as `act` returned it. */
  readonly action: Tensor;
  /** [rows]: the GAE estimate, the critic's target, and its value before this round of learning. */
  readonly advantage: Tensor;
  readonly return: Tensor;
  readonly value: Tensor;
} & Readonly<Record<Output, Tensor>>;

/** A minibatch from a replay buffer or a dataset. */
export interface TransitionBatch {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows, actionSpace.size], in the units of `act`. */
  readonly action: Tensor;
  /** [rows]: the target is `reward + discount × value(nextObservation)`, for one step or several, ended or not. */
  readonly reward: Tensor;
  readonly discount: Tensor;
  readonly nextObservation: Tensor;
  readonly nextActionMask: Tensor | undefined;
  /** [rows]: importance weights, all 1 unless replay is prioritised. */
  readonly weight: Tensor;
}

/** A scalar to minimise. Other scalars beside it are logged, and `priority`, one per row, goes to prioritised replay. */
export type LossResult = { loss: Tensor } & Record<string, Tensor>;

export interface Loss<LossContext, Name extends string = string> {
  /** The networks that this loss updates. Default: all. */
  trains?: readonly NoInfer<Name>[];
  /** The hyperparameter that holds its learning rate. Default `lr`. */
  lr?: string;
  loss(context: LossContext): Tensor | LossResult;
}

export interface ReplayLoss<LossContext, Name extends string = string> extends Loss<LossContext, Name> {
  /** The hyperparameter that holds how many updates pass for each that runs this loss. Default: every one. */
  every?: string;
  /** The networks whose targets move after it. Default: those that it trains. */
  moves?: readonly NoInfer<Name>[];
}

export interface CommonDefinition<Own, Schema, Name extends string, Output extends string> {
  name: string;
  multiAgent?: false;
  /** `import.meta.url`. Given this, worker threads can load the algorithm from that module's exports. */
  module?: string | URL;
  /** The kinds of action space that it can handle. Default: all four. */
  actionSpaces?: readonly (typeof ACTION_KINDS)[number][];
  /** Its own hyperparameters, beside or in place of those that every algorithm of its kind has. */
  hyperparameters?: Own;
  /** Its defaults for the `net` option. */
  net?: NetOptions;
  networks(context: { observationSpace: Space; actionSpace: Space; hp: ValuesOf<Schema> }): Record<Name, NetworkSpec>;
  /**
   * Chooses an action per row. Box actions are in units where the bounds are −1 and 1; Finch scales and clips them.
   * Anything else returned, one row per observation, is stored and comes back in the batch.
   */
  act(context: ActContext<Schema, NoInfer<Name>>): { action: Tensor } & Record<Output, Tensor>;
  /** Shown the means of the logged values. A message that it returns is printed, once. */
  diagnose?(metrics: Readonly<Record<string, number>>, hp: ValuesOf<Schema>): string | undefined;
}

/** An algorithm's whole schema: its own entries over those of its kind. */
export type SchemaOf<K extends Kind, Own> = Omit<(typeof SHARED_HYPERPARAMETERS)[K], keyof Own> & Own;
type OnPolicySchema<Own> = SchemaOf<'on-policy', Own>;

/** An algorithm that learns from its own latest rollout, in shuffled minibatches. */
export interface OnPolicyDefinition<
  Own = HyperparameterSchema,
  Name extends string = string,
  Output extends string = string,
> extends CommonDefinition<Own, OnPolicySchema<Own>, Name, Output> {
  kind: 'on-policy';
  /** The value of each observation. Without it, values are zero and the advantage is a discounted return. */
  value?(context: Context<OnPolicySchema<Own>, NoInfer<Name>> & { observation: Tensor }): Tensor;
  /** Run in order on every minibatch. */
  losses: Record<
    string,
    Loss<Context<OnPolicySchema<Own>, NoInfer<Name>> & { batch: OnPolicyBatch<NoInfer<Output>> }, Name>
  >;
  /** Shown each minibatch's logged values; true ends the learning from this rollout. */
  stopEarly?(metrics: Readonly<Record<string, number>>, hp: ValuesOf<OnPolicySchema<Own>>): boolean;
}

export type ReplayContext<Schema, Name extends string> = Context<Schema, Name> & { batch: TransitionBatch };

/** An algorithm that learns from stored transitions: its population's (`off-policy`), or a dataset's (`offline`). */
export interface ReplayDefinition<K extends 'off-policy' | 'offline', Own, Name extends string>
  extends CommonDefinition<Own, SchemaOf<K, Own>, Name, never> {
  kind: K;
  /** It explores by now and then taking a random action, so `trainOffPolicy` schedules epsilon without being asked. */
  epsilonGreedy?: boolean;
  /** Its replay is prioritised unless the user says otherwise. */
  prioritized?: boolean;
  /** The value of each observation, for `agent.value`. */
  value?(context: Context<SchemaOf<K, Own>, NoInfer<Name>> & { observation: Tensor }): Tensor;
  /** Run in order on every minibatch. */
  losses: Record<string, ReplayLoss<ReplayContext<SchemaOf<K, Own>, NoInfer<Name>>, Name>>;
}

/** A definition as the runtime sees it, with the names and types of its parts erased. */
export interface Definition {
  readonly name: string;
  readonly kind: Kind;
  /** Its functions then have the forms of team-algorithm.ts. */
  readonly multiAgent?: boolean;
  readonly epsilonGreedy?: boolean;
  readonly prioritized?: boolean;
  readonly module?: string;
  readonly actionSpaces: readonly string[];
  readonly hyperparameters: HyperparameterSchema;
  readonly net?: z.output<typeof netSchema>;
  networks(context: object): unknown;
  act(context: object): unknown;
  diagnose?(metrics: Readonly<Record<string, number>>, hp: Hyperparameters): string | undefined;
  value?(context: object): unknown;
  readonly losses: Readonly<Record<string, ReplayLoss<Context & { batch: unknown }>>>;
  stopEarly?(metrics: Readonly<Record<string, number>>, hp: Hyperparameters): boolean;
}

/** What algorithms of every kind have. */
export interface AlgorithmBase<Hp = Hyperparameters> {
  readonly name: string;
  readonly kind: Kind | LlmKind;
  /** The whole schema, shared entries included. */
  readonly hyperparameters: HyperparameterSchema;
  readonly defaults: Readonly<Hp>;
  /** @internal */
  readonly definition: Pick<Definition, 'module' | 'hyperparameters' | 'multiAgent'> &
    Partial<Pick<Definition, 'losses'>>;
}

/** What `defineAlgorithm` gives and `createPopulation` takes. */
export interface Algorithm<Hp = Hyperparameters> extends AlgorithmBase<Hp> {
  readonly kind: Kind;
  /** @internal */
  readonly definition: Definition;
}

/** The networks that a loss names, by default all. `critic` also stands for `critic/a`, `critic/b` and so on. */
export function networksNamed(names: readonly string[] | undefined, networks: object): string[] {
  const all = Object.keys(networks);
  return names?.flatMap((name) => all.filter((network) => network === name || network.startsWith(`${name}/`))) ?? all;
}

export function isAlgorithm(value: unknown): value is AlgorithmBase {
  return isRecord(value) && isRecord(value.definition) && isRecord(value.defaults);
}

/** @internal Where each loss has a rate of its own, `lr` stands for all of those that are not given by name. */
export function spreadRate({ hyperparameters, losses = {} }: AlgorithmBase['definition'], given: unknown): unknown {
  if ('lr' in hyperparameters || !isRecord(given) || !('lr' in given)) return given;
  const { lr, ...rest } = given;
  return { ...Object.fromEntries(Object.values(losses).map((loss) => [loss.lr, lr])), ...rest };
}
