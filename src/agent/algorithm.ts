import { callback, isRecord, matching, parseOptions, z } from '../core/options.js';
import type { Tensor } from '../engine/index.js';
import type { Space } from '../env/spaces.js';
import type { Noise } from '../nn/distributions.js';
import { type NetOptions, type Network, type NetworkSpec, netSchema } from '../nn/network.js';
import {
  type HyperparameterSchema,
  type Hyperparameters,
  isTunable,
  parseHyperparameters,
  parseRanges,
  type TracedValuesOf,
  type ValuesOf,
} from './hyperparameters.js';
import { ON_POLICY_HYPERPARAMETERS } from './shared-hyperparameters.js';

const ACTION_KINDS = ['Discrete', 'MultiDiscrete', 'MultiBinary', 'Box'] as const;

/** What every function of an algorithm is given. */
export interface Context<Schema = HyperparameterSchema, Name extends string = string> {
  nets: Readonly<Record<Name, Network>>;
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

/** A scalar to minimise. Any other scalars beside it are logged. */
export type LossResult = { loss: Tensor } & Record<string, Tensor>;

export interface Loss<LossContext, Name extends string = string> {
  /** The networks that this loss updates. Default: all. */
  trains?: readonly NoInfer<Name>[];
  /** The hyperparameter that holds its learning rate. Default `lr`. */
  lr?: string;
  loss(context: LossContext): Tensor | LossResult;
}

interface CommonDefinition<Own, Schema, Name extends string, Output extends string> {
  name: string;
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
}

export type WithShared<Shared, Own> = Omit<Shared, keyof Own> & Own;
export type OnPolicySchema<Own> = WithShared<typeof ON_POLICY_HYPERPARAMETERS, Own>;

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

/** A definition as the runtime sees it, with the names and types of its parts erased. */
export interface Definition {
  readonly name: string;
  readonly kind: 'on-policy';
  readonly module?: string;
  readonly actionSpaces: readonly string[];
  readonly hyperparameters: HyperparameterSchema;
  readonly net?: NetOptions;
  networks(context: { observationSpace: Space; actionSpace: Space; hp: Hyperparameters }): unknown;
  act(context: ActContext): unknown;
  value?(context: Context & { observation: Tensor }): unknown;
  readonly losses: Readonly<Record<string, Loss<Context & { batch: unknown }>>>;
  stopEarly?(metrics: Readonly<Record<string, number>>, hp: Hyperparameters): boolean;
}

/** What `defineAlgorithm` gives and `createPopulation` takes. */
export interface Algorithm<Hp = Hyperparameters> {
  readonly name: string;
  readonly kind: Definition['kind'];
  /** The whole schema, shared entries included. */
  readonly hyperparameters: HyperparameterSchema;
  readonly defaults: Readonly<Hp>;
  /** @internal */
  readonly definition: Definition;
}

export function isAlgorithm(value: unknown): value is Algorithm {
  return isRecord(value) && isRecord(value.definition) && isRecord(value.defaults);
}

const anyNumber = matching<number>('a number', (value) => typeof value === 'number' && !Number.isNaN(value));

const entrySchema = z.strictObject({
  default: matching('a number, a boolean or a string', (value) =>
    ['number', 'boolean', 'string'].includes(typeof value),
  ),
  description: z.string(),
  min: anyNumber.optional(),
  max: anyNumber.optional(),
  integer: z.boolean().optional(),
  scale: z.enum(['linear', 'log', 'discount']).optional(),
  search: z.unknown().optional(),
  static: z.boolean().optional(),
  choices: z.array(z.string()).min(1).optional(),
});

const definitionSchema = z.strictObject({
  name: z.string().min(1),
  kind: z.enum(['on-policy']),
  module: matching<string | URL>('import.meta.url', (value) => String(value).startsWith('file:'))
    .transform(String)
    .optional(),
  actionSpaces: z
    .array(z.enum(ACTION_KINDS))
    .min(1)
    .default([...ACTION_KINDS]),
  hyperparameters: z.record(z.string(), entrySchema).default({}),
  net: netSchema.optional(),
  networks: callback<Definition['networks']>(),
  act: callback<Definition['act']>(),
  value: callback<Definition['value']>().optional(),
  losses: z
    .record(
      z.string(),
      z.strictObject({
        trains: z.array(z.string()).min(1).optional(),
        lr: z.string().optional(),
        loss: callback<Definition['losses'][string]['loss']>(),
      }),
    )
    .refine((losses) => Object.keys(losses).length > 0, { error: 'must name at least one loss' }),
  stopEarly: callback<Definition['stopEarly']>().optional(),
});

/** Makes an algorithm from its hyperparameters, its networks, how it acts and its losses. */
export function defineAlgorithm<
  const Own extends HyperparameterSchema = Record<never, never>,
  Name extends string = string,
  Output extends string = never,
>(definition: OnPolicyDefinition<Own, Name, Output>): Algorithm<ValuesOf<OnPolicySchema<Own>>>;
export function defineAlgorithm(given: unknown): Algorithm<unknown> {
  const parsed = parseOptions('defineAlgorithm', definitionSchema, given);
  const { name, kind } = parsed;
  const owner = `defineAlgorithm(${name})`;
  const hyperparameters: HyperparameterSchema = {
    ...ON_POLICY_HYPERPARAMETERS,
    ...(parsed.hyperparameters as HyperparameterSchema),
  };
  const column = (key: string): unknown =>
    Object.fromEntries(Object.entries(hyperparameters).map(([hp, entry]) => [hp, Reflect.get(entry, key)]));
  const defaults = Object.freeze(parseHyperparameters(owner, 'default', hyperparameters, column('default')));
  parseRanges(owner, hyperparameters, column('search'));
  for (const [loss, { lr = 'lr' }] of Object.entries(parsed.losses)) {
    if (!hyperparameters[lr] || !isTunable(hyperparameters[lr])) {
      throw new TypeError(`${owner}: losses.${loss}.lr must name a numeric hyperparameter, got "${lr}"`);
    }
  }
  return Object.freeze({ name, kind, hyperparameters, defaults, definition: { ...parsed, hyperparameters } });
}
