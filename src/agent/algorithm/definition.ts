import { isRecord, type z } from '../../core/options.js';
import { warnOnce } from '../../core/warn.js';
import type { Tensor } from '../../engine/index.js';
import type { Space } from '../../env/spaces.js';
import type { Noise } from '../../nn/distributions.js';
import type { NetOptions, Network, NetworkSpec, netSchema } from '../../nn/network.js';
import type {
  HyperparameterSchema,
  Hyperparameters,
  HyperparameterValues,
  TracedHyperparameters,
} from './hyperparameters.js';
import type { LlmKind } from './llm-hyperparameters.js';
import type { Kind, SHARED_HYPERPARAMETERS } from './shared-hyperparameters.js';

export const LEAF_KINDS = ['Discrete', 'MultiDiscrete', 'MultiBinary', 'Box'] as const;
export const ACTION_KINDS = [...LEAF_KINDS, 'Dict', 'Tuple'] as const;

/**
 * What every traced function of an algorithm is given: `act`, `value` and the losses. `Schema` is the type of the
 * algorithm's hyperparameter schema, and `Name` is the union of its networks' names.
 */
export interface AlgorithmContext<Schema = HyperparameterSchema, Name extends string = string> {
  /** The networks that `networks` declared, by name. */
  nets: Readonly<Record<Name, Network>>;
  /** The target networks, for the networks that were declared with `target: true`. */
  targets: Readonly<Record<Name, Network>>;
  hp: TracedHyperparameters<Schema>;
  actionSpace: Space;
  noise: Noise;
  /**
   * Only with `warmStart.anchored`, in a member that was given its policy: the policy's networks as they were given, and a
   * weight that is 1 during the warm-up and then fades to 0.
   */
  anchor?: { nets: Readonly<Record<Name, Network>>; weight: Tensor };
}

/** What `act` is given. */
export interface ActContext<Schema = HyperparameterSchema, Name extends string = string>
  extends AlgorithmContext<Schema, Name> {
  /** [rows, features]: normalised, with discrete parts one-hot. */
  observation: Tensor;
  /** [rows, choices], 1 for a legal action. Undefined for Box actions. */
  actionMask: Tensor | undefined;
  /** Whether to take the most likely action, as in evaluation, or else to explore. */
  deterministic: boolean;
}

/** A minibatch of a rollout. `Output` names what `act` returned beside the action. */
export type OnPolicyBatch<Output extends string = string> = {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows, actionSpace.size], as `act` returned it. */
  readonly action: Tensor;
  /** [rows]: the GAE estimate. */
  readonly advantage: Tensor;
  /** [rows]: the critic's target, `advantage + value`. */
  readonly return: Tensor;
  /** [rows]: the critic's estimate before learning from this rollout. */
  readonly value: Tensor;
  /**
   * [rows], only where members share their rollouts: how much likelier the learner was to take the action than the member
   * that took it, up to 2. Multiply each row's policy loss by it. `logProb` is then the learner's own, before this update.
   */
  readonly importanceWeight?: Tensor;
} & Readonly<Record<Output, Tensor>>;

/** A minibatch from a replay buffer or a dataset. */
export interface TransitionBatch {
  readonly observation: Tensor;
  readonly actionMask: Tensor | undefined;
  /** [rows, actionSpace.size], in the units of `act`. */
  readonly action: Tensor;
  /**
   * [rows]: the discounted sum of one or more steps' rewards. The target is
   * `reward + discount × value(nextObservation)`.
   */
  readonly reward: Tensor;
  /** [rows]: `gamma` to the power of the number of steps, or 0 if the episode terminated. */
  readonly discount: Tensor;
  readonly nextObservation: Tensor;
  readonly nextActionMask: Tensor | undefined;
  /** [rows]: importance weights, all 1 unless replay is prioritised. */
  readonly weight: Tensor;
}

/** A minibatch of recorded play, for `cloneBehavior`. */
export interface CloningBatch extends Pick<TransitionBatch, 'observation' | 'actionMask' | 'action'> {
  /** [rows]: the discounted return that followed each action. */
  readonly return: Tensor;
}

/**
 * A scalar to minimise. Other scalars beside it are logged, and `priority`, one per row, goes to prioritised replay.
 */
export type LossResult = { loss: Tensor } & Record<string, Tensor>;

export interface Loss<LossContext, Name extends string = string> {
  /** The networks that this loss updates. Default: all. */
  trains?: readonly NoInfer<Name>[];
  /** The name of the hyperparameter that holds this loss's learning rate. Default `lr`. */
  lr?: string;
  loss(context: LossContext): Tensor | LossResult;
}

export interface ReplayLoss<LossContext, Name extends string = string> extends Loss<LossContext, Name> {
  /** The name of an integer hyperparameter. With the value n, this loss runs in every nth update. Default: in all. */
  every?: string;
  /** The networks whose targets get a Polyak update after this loss. Default: the networks that it trains. */
  moves?: readonly NoInfer<Name>[];
}

export interface CommonDefinition<Own, Schema, Name extends string, Output extends string> {
  name: string;
  multiAgent?: false;
  /** Pass `import.meta.url`, so that worker threads can load the algorithm from that module's exports. */
  module?: string | URL;
  /** The kinds of action space that the algorithm can handle. Default: all but `Dict` and `Tuple`. */
  actionSpaces?: readonly (typeof ACTION_KINDS)[number][];
  /** The algorithm's own hyperparameters. They add to or replace the `SHARED_HYPERPARAMETERS` of its kind. */
  hyperparameters?: Own;
  /** The algorithm's defaults for the `net` option of `createPopulation`. */
  net?: NetOptions;
  /** Declares the networks by name. Finch builds and evolves their hidden layers. */
  networks(context: {
    observationSpace: Space;
    actionSpace: Space;
    hp: HyperparameterValues<Schema>;
  }): Record<Name, NetworkSpec>;
  /**
   * Chooses an action per row. Box actions are in units where the bounds are −1 and 1; Finch scales and clips them.
   * Anything else returned, one row per observation, is stored and comes back in the batch.
   */
  act(context: ActContext<Schema, NoInfer<Name>>): { action: Tensor } & Record<Output, Tensor>;
  /** How the algorithm starts from another's networks, or from recorded play. */
  warmStart?: {
    /** Defaults that replace the usual ones for a member that starts with a policy. */
    hp?: Hyperparameters;
    /** The value of the outputs that a network has beyond those of the one that it is copied from. Default 0. */
    addedOutputs?: number;
    /** Whether the losses get an `anchor`. Only for algorithms that learn from replay. */
    anchored?: boolean;
    /** The loss of `cloneBehavior`, which trains all networks. An on-policy algorithm with `logProb` needs none. */
    cloningLoss?(context: AlgorithmContext<Schema, NoInfer<Name>> & { batch: CloningBatch }): Tensor | LossResult;
  };
  /** Called with the means of the logged values. A returned message is printed once, as a warning. */
  diagnose?(metrics: Readonly<Record<string, number>>, hp: HyperparameterValues<Schema>): string | undefined;
}

/** An algorithm's whole schema: its own entries, and the shared ones of its kind that those don't replace. */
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
  value?(context: AlgorithmContext<OnPolicySchema<Own>, NoInfer<Name>> & { observation: Tensor }): Tensor;
  /**
   * The log-probability of each row's action under the member's policy. With it, members can learn from each other's
   * rollouts: `act` must then return a `logProb` too, and the losses must use `batch.importanceWeight`.
   */
  logProb?(context: Omit<ActContext<OnPolicySchema<Own>, NoInfer<Name>>, 'deterministic'> & { action: Tensor }): Tensor;
  /** The losses by name. They run in order on every minibatch. */
  losses: Record<
    string,
    Loss<AlgorithmContext<OnPolicySchema<Own>, NoInfer<Name>> & { batch: OnPolicyBatch<NoInfer<Output>> }, Name>
  >;
  /** Called with each minibatch's logged values. Returning true ends the learning from this rollout. */
  stopEarly?(metrics: Readonly<Record<string, number>>, hp: HyperparameterValues<OnPolicySchema<Own>>): boolean;
}

/** What a loss of an off-policy or offline algorithm is given. */
export type ReplayContext<Schema = HyperparameterSchema, Name extends string = string> = AlgorithmContext<
  Schema,
  Name
> & { batch: TransitionBatch };

/** An algorithm that learns from stored transitions: its population's (`off-policy`), or a dataset's (`offline`). */
export interface ReplayDefinition<K extends 'off-policy' | 'offline', Own, Name extends string>
  extends CommonDefinition<Own, SchemaOf<K, Own>, Name, never> {
  kind: K;
  /** Whether the algorithm explores with random actions. If so, `trainOffPolicy` schedules epsilon by default. */
  epsilonGreedy?: boolean;
  /** Whether replay is prioritised by default. */
  prioritized?: boolean;
  /** The value of each observation, for `agent.value`. */
  value?(context: AlgorithmContext<SchemaOf<K, Own>, NoInfer<Name>> & { observation: Tensor }): Tensor;
  /** The losses by name. They run in order on every minibatch. */
  losses: Record<string, ReplayLoss<ReplayContext<SchemaOf<K, Own>, NoInfer<Name>>, Name>>;
}

/** @internal A checked definition of any kind that acts in an environment, without its type parameters. */
export interface Definition {
  readonly name: string;
  readonly kind: Kind;
  /** If true, the functions have the signatures in team-definition.ts. */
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
  logProb?(context: object): unknown;
  readonly warmStart?: {
    hp?: Hyperparameters;
    addedOutputs?: number;
    anchored?: boolean;
    cloningLoss?(context: AlgorithmContext & { batch: CloningBatch }): Tensor | LossResult;
  };
  readonly losses: Readonly<Record<string, ReplayLoss<AlgorithmContext & { batch: unknown }>>>;
  stopEarly?(metrics: Readonly<Record<string, number>>, hp: Hyperparameters): boolean;
}

/** The fields that `Algorithm` and `LlmAlgorithm` have in common. */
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

/**
 * @internal The networks that a loss names, by default all. `critic` also stands for `critic/a`, `critic/b` and so on.
 */
export function networksNamed(names: readonly string[] | undefined, networks: object): string[] {
  const all = Object.keys(networks);
  return names?.flatMap((name) => all.filter((network) => network === name || network.startsWith(`${name}/`))) ?? all;
}

export function isAlgorithm(value: unknown): value is AlgorithmBase {
  return isRecord(value) && isRecord(value.definition) && isRecord(value.defaults);
}

/**
 * @internal For an algorithm whose losses have their own learning rates, such as `lrActor` and `lrCritic`: replaces
 * `lr` in `given` with each of those rates that is not given by name.
 */
export function expandLearningRate(
  { hyperparameters, losses = {} }: AlgorithmBase['definition'],
  given: unknown,
): unknown {
  if ('lr' in hyperparameters || !isRecord(given) || !('lr' in given)) return given;
  const { lr, ...rest } = given;
  const rates = [...new Set(Object.values(losses).map((loss) => String(loss.lr)))];
  if (lr !== undefined && rates.every((rate) => rest[rate] !== undefined))
    warnOnce(`lr has no effect, since ${rates.join(' and ')} are given too`);
  return { ...Object.fromEntries(rates.map((rate) => [rate, lr])), ...rest };
}
