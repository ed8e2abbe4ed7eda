import { callback, isRecord, matching, parseOptions, z } from '../../core/options.js';
import { netSchema } from '../../nn/network.js';
import {
  ACTION_KINDS,
  type Algorithm,
  type AlgorithmBase,
  type Definition,
  LEAF_KINDS,
  type OnPolicyDefinition,
  type ReplayDefinition,
  type SchemaOf,
} from './definition.js';
import {
  type HyperparameterSchema,
  type HyperparameterValues,
  isNumeric,
  isTunable,
  parseHyperparameters,
  parseRanges,
} from './hyperparameters.js';
import {
  isLlmKind,
  type LlmAlgorithm,
  type LlmDefinition,
  type LlmSchemaOf,
  type PreferenceDefinition,
  type ReasoningDefinition,
  type SftDefinition,
} from './llm-definition.js';
import { type Kind, SHARED_HYPERPARAMETERS, TEAM_HYPERPARAMETERS } from './shared-hyperparameters.js';
import type { OffPolicyTeamDefinition, OnPolicyTeamDefinition, TeamSchemaOf } from './team-definition.js';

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

/** Node's workers load a module from its file. In a browser nothing loads it, so any URL will do. */
const MODULE_URL = import.meta.url.startsWith('file:') ? /^file:/ : /^[\w+.-]+:/;

const commonSchema = z.strictObject({
  name: z.string().min(1),
  kind: z.enum(Object.keys(SHARED_HYPERPARAMETERS) as AlgorithmBase['kind'][]),
  module: matching<string | URL>('import.meta.url', (value) => MODULE_URL.test(String(value)))
    .transform(String)
    .optional(),
  hyperparameters: z.record(z.string(), entrySchema).default({}),
  diagnose: callback<Definition['diagnose']>().optional(),
});

const llmSchema = commonSchema.extend({
  usesReference: callback<LlmDefinition['usesReference']>().optional(),
  loss: callback<LlmDefinition['loss']>(),
});
const reasoningSchema = llmSchema.extend({
  valueHead: z.boolean().optional(),
  targets: callback<LlmDefinition['targets']>(),
});

const definitionSchema = commonSchema.extend({
  multiAgent: z.boolean().optional(),
  epsilonGreedy: z.boolean().optional(),
  prioritized: z.boolean().optional(),
  actionSpaces: z
    .array(z.enum(ACTION_KINDS))
    .min(1)
    .default([...LEAF_KINDS]),
  net: netSchema.optional(),
  networks: callback<Definition['networks']>(),
  act: callback<Definition['act']>(),
  value: callback<Definition['value']>().optional(),
  logProb: callback<Definition['logProb']>().optional(),
  warmStart: z
    .strictObject({
      hp: z.record(z.string(), z.unknown()).optional(),
      addedOutputs: z.number().optional(),
      anchored: z.boolean().optional(),
      cloningLoss: callback<NonNullable<Definition['warmStart']>['cloningLoss']>().optional(),
    })
    .optional(),
  losses: z
    .record(
      z.string(),
      z.strictObject({
        trains: z.array(z.string()).min(1).optional(),
        lr: z.string().optional(),
        every: z.string().optional(),
        moves: z.array(z.string()).optional(),
        loss: callback<Definition['losses'][string]['loss']>(),
      }),
    )
    .refine((losses) => Object.keys(losses).length > 0, { error: 'must name at least one loss' }),
  stopEarly: callback<Definition['stopEarly']>().optional(),
});

/** For each kind, the fields of a definition or of a loss that only other kinds may have. */
const INAPPLICABLE_FIELDS = {
  'on-policy': ['epsilonGreedy', 'prioritized', 'every', 'moves', 'anchored'],
  'off-policy': ['stopEarly', 'logProb'],
  offline: ['stopEarly', 'logProb', 'epsilonGreedy'],
};

/** Adds the hyperparameters of the definition's kind, and checks the defaults and ranges. */
function createAlgorithm(parsed: z.output<typeof commonSchema> & { multiAgent?: boolean }): AlgorithmBase {
  const { name, kind } = parsed;
  const shared: HyperparameterSchema | undefined = Reflect.get(
    parsed.multiAgent ? TEAM_HYPERPARAMETERS : SHARED_HYPERPARAMETERS,
    kind,
  );
  if (!shared) throw new TypeError(`defineAlgorithm(${name}): a multi-agent algorithm must be on-policy or off-policy`);
  const owner = `defineAlgorithm(${name})`;
  const hyperparameters: HyperparameterSchema = { ...shared, ...(parsed.hyperparameters as HyperparameterSchema) };
  const fieldOfEach = (key: string): unknown =>
    Object.fromEntries(Object.entries(hyperparameters).map(([hp, entry]) => [hp, Reflect.get(entry, key)]));
  const defaults = Object.freeze(parseHyperparameters(owner, 'default', hyperparameters, fieldOfEach('default')));
  parseRanges(owner, hyperparameters, fieldOfEach('search'));
  return Object.freeze({ name, kind, hyperparameters, defaults, definition: { ...parsed, hyperparameters } });
}

/** Makes an algorithm from its hyperparameters, its networks, how it acts and its losses. */
export function defineAlgorithm<
  const Own extends HyperparameterSchema = Record<never, never>,
  Name extends string = string,
  Output extends string = never,
>(definition: OnPolicyDefinition<Own, Name, Output>): Algorithm<HyperparameterValues<SchemaOf<'on-policy', Own>>>;
export function defineAlgorithm<
  K extends 'off-policy' | 'offline',
  const Own extends HyperparameterSchema = Record<never, never>,
  Name extends string = string,
>(definition: ReplayDefinition<K, Own, Name>): Algorithm<HyperparameterValues<SchemaOf<K, Own>>>;
export function defineAlgorithm<
  const Own extends HyperparameterSchema = Record<never, never>,
  Column extends string = never,
>(definition: ReasoningDefinition<Own, Column>): LlmAlgorithm<HyperparameterValues<LlmSchemaOf<'llm-reasoning', Own>>>;
export function defineAlgorithm<const Own extends HyperparameterSchema = Record<never, never>>(
  definition: PreferenceDefinition<Own> | SftDefinition<Own>,
): LlmAlgorithm<HyperparameterValues<LlmSchemaOf<'llm-sft', Own>>>;
export function defineAlgorithm<
  const Own extends HyperparameterSchema = Record<never, never>,
  Output extends string = never,
>(definition: OnPolicyTeamDefinition<Own, Output>): Algorithm<HyperparameterValues<TeamSchemaOf<'on-policy', Own>>>;
export function defineAlgorithm<const Own extends HyperparameterSchema = Record<never, never>>(
  definition: OffPolicyTeamDefinition<Own>,
): Algorithm<HyperparameterValues<TeamSchemaOf<'off-policy', Own>>>;
export function defineAlgorithm(given: unknown): AlgorithmBase<unknown> {
  if (isRecord(given) && isLlmKind(given.kind))
    return createAlgorithm(
      parseOptions('defineAlgorithm', given.kind === 'llm-reasoning' ? reasoningSchema : llmSchema, given),
    );
  const parsed = parseOptions('defineAlgorithm', definitionSchema, given);
  const algorithm = createAlgorithm(parsed);
  const { hyperparameters } = algorithm;
  const kind = parsed.kind as Kind;
  const owner = `defineAlgorithm(${parsed.name})`;
  parseHyperparameters(owner, 'warmStart.hp', hyperparameters, parsed.warmStart?.hp ?? {});
  for (const [loss, { lr = 'lr', every }] of Object.entries(parsed.losses)) {
    if (!hyperparameters[lr] || !isTunable(hyperparameters[lr])) {
      throw new TypeError(`${owner}: losses.${loss}.lr must name a numeric hyperparameter, got "${lr}"`);
    }
    const period = every === undefined ? undefined : hyperparameters[every];
    if (every !== undefined && !(period && isNumeric(period) && period.integer && (period.min ?? 0) >= 1)) {
      throw new TypeError(
        `${owner}: losses.${loss}.every must name an integer hyperparameter with a min of 1, got "${every}"`,
      );
    }
  }
  const misplaced = [parsed, parsed.warmStart ?? {}, ...Object.values(parsed.losses)]
    .flatMap((part) => Object.keys(part))
    .find((key) => INAPPLICABLE_FIELDS[kind].includes(key));
  if (misplaced) throw new TypeError(`${owner}: ${misplaced} does not apply to an ${kind} algorithm`);
  if (parsed.multiAgent && 'prioritized' in parsed)
    throw new TypeError(`${owner}: prioritized does not apply to a multi-agent algorithm`);
  return algorithm;
}
