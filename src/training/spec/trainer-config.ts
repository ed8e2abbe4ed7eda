// AgentTrainer's config: the run's options under its own keys, and the settings of its model, rows and rollouts.
import { parseScheduled, type Scheduled } from '../../agent/algorithm/hp-schedule.js';
import {
  type Hyperparameters,
  isTunable,
  parseRanges,
  type SearchRange,
} from '../../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { assertWorkersOrCluster } from '../../cluster/address.js';
import {
  count,
  isPlainObject,
  isRecord,
  matching,
  parseOptions,
  pathSchema,
  secondsSchema,
  section,
  whole,
  z,
} from '../../core/options.js';
import { nest, type Override, valueAt } from '../../core/overrides.js';
import { Problems } from '../../core/problems.js';
import { foldName, show, suggest } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { MultiFrequencyOptions } from '../../evolution/multi-frequency.js';
import type { MutationOptions } from '../../evolution/mutations.js';
import type { PB2Options } from '../../evolution/pb2.js';
import type { MutationStrategy, SelectionStrategy } from '../../evolution/strategy.js';
import type { TournamentOptions } from '../../evolution/tournament.js';
import type { LlmAgent } from '../../llm/agent.js';
import { type LoraOptions, loraSchema } from '../../llm/lora.js';
import { stopSchema } from '../../llm/prompts.js';
import { argsSchema } from '../../llm/rollouts/workflows.js';
import { type Inputs, type OptionGroup, option, shapeOf, type Values } from './option.js';
import { COMMON, FILES, LENGTH, LLM, TRACKING } from './options.js';
import { isUnder } from './rllm-keys.js';
import { ownSettings } from './trainer-settings.js';

/** @internal */
export const DEFAULT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';

type LlmRunOptions = typeof LENGTH & typeof COMMON & typeof FILES & typeof TRACKING & typeof LLM;
type KeyOf<Name extends keyof LlmRunOptions> = NonNullable<LlmRunOptions[Name]['types']>['trainerKey'];

/** The run's options whose keys are a prefix and a name, by that name. */
type RunOptionsAt<Prefix extends string> = {
  [Name in keyof LlmRunOptions as KeyOf<Name> extends `${Prefix}${infer Rest}`
    ? Exclude<Rest, `${string}.${string}`>
    : never]: LlmRunOptions[Name];
};

function runOptionsAt<Prefix extends string>(prefix: Prefix): RunOptionsAt<Prefix> {
  const pattern = new RegExp(`^${prefix}(\\w+)$`);
  const all = Object.values({ ...LENGTH, ...COMMON, ...FILES, ...TRACKING, ...LLM });
  return Object.fromEntries(
    all.flatMap(
      (each) =>
        each.keys.trainer
          ?.match(pattern)
          ?.slice(1)
          .map((name) => [name, each]) ?? [],
    ),
  ) as RunOptionsAt<Prefix>;
}

type SelectionSetting =
  | (TournamentOptions & { strategy?: 'tournament' })
  | (MultiFrequencyOptions & { strategy: 'multi_frequency' })
  | SelectionStrategy<Hyperparameters, LlmAgent>;
type MutationSetting =
  | (MutationOptions & { strategy?: 'random' })
  | (PB2Options & { strategy: 'pb2' })
  | MutationStrategy<Hyperparameters, LlmAgent>;

const strategy = <Input>() =>
  (
    matching('an object', (value) => isRecord(value) && !Array.isArray(value)) as z.ZodType<
      Record<string, unknown>,
      Input
    >
  ).optional();
const files = z
  .union([pathSchema, z.array(pathSchema).min(1)], { error: 'must be a path or a list of paths' })
  .optional();

const SECTIONS = {
  model: {
    /** A hub id or a folder. Default: SmolLM2-135M-Instruct. */
    name: option(pathSchema.default(DEFAULT_MODEL)),
    /** The model's branch or commit on the hub. */
    revision: option(z.string().optional()),
    /** The adapter's shape. */
    lora: option(
      (
        loraSchema as z.ZodType<LoraOptions & { rank: number; targetModules?: string[] | 'all-linear' }, LoraOptions>
      ).optional(),
    ),
    /** The folder of an adapter to start from, in place of `lora`. */
    adapter: option(pathSchema.optional()),
    /** Variables for the chat template. */
    templateVariables: option(z.record(z.string(), z.unknown()).optional()),
  },
  data: {
    /** Rows in an iteration. Default 8. */
    trainBatchSize: option(count.default(8)),
    /** Rows that are validated at a time. Default: all. */
    valBatchSize: option(count.optional()),
    /** A limit on the tokens of a first prompt. */
    maxPromptLength: option(count.optional()),
    /** A limit on the tokens of all the model's turns. */
    maxResponseLength: option(count.optional()),
    /** Gives each pass over the rows its own order. Default true. */
    shuffle: option(z.boolean().default(true)),
    /** Files of rows, in place of `trainDataset`. */
    trainFiles: option(files),
    /** Files of rows, in place of `valDataset`. */
    valFiles: option(files),
  },
  rollout: {
    /** A limit on the turns of one conversation. Default 10. */
    maxTurns: option(count.default(10)),
    /** Rollouts that one member may have open at once. Default 64. */
    concurrency: option(count.default(64)),
    /** Seconds that a rollout may take. Default: no limit. */
    timeout: option(secondsSchema.default(Infinity)),
    /** Seconds that your code may take to answer. Default: 60, or just above `timeout`. */
    stallTimeout: option(secondsSchema.optional()),
    /** How often a failed rollout is tried again. Default 1. */
    retries: option(whole.max(100).default(1)),
    /** Does not train on rollouts that a limit ended. Default false. */
    maskOverlong: option(z.boolean().default(false)),
    /** Text that ends a turn. */
    stop: option(stopSchema),
  },
  training: runOptionsAt('training.'),
  population: {
    /** Members. Default 2. */
    size: option(count.max(4096).default(2)),
    /** The ranges of the hyperparameters that evolve, or false for none. */
    search: option(
      (
        z.custom() as z.ZodType<
          Record<string, SearchRange> | false,
          Record<string, SearchRange | readonly number[]> | false
        >
      ).optional(),
    ),
  },
  evolution: {
    /** False trains the members side by side. Default true. */
    enabled: option(z.boolean().default(true)),
    ...runOptionsAt('evolution.'),
    /** A selection strategy, or the options of the built-in one that `strategy` names: `tournament` or `multi_frequency`. */
    tournament: option(strategy<SelectionSetting>()),
    /** A mutation strategy, or the options of the built-in one that `strategy` names: `random` or `pb2`. */
    mutation: option(strategy<MutationSetting>()),
  },
  validation: {
    ...runOptionsAt('validation.'),
    /** Rollouts for each row. Default 1. */
    samples: option(count.default(1)),
    /** The sampling temperature. Default: 0 for one sample, or else the algorithm's. */
    temperature: option(z.number().min(0).optional()),
    /** Samples among this many likeliest tokens. Default: all. */
    topK: option(whole.optional()),
    /** Samples among the likeliest tokens whose probabilities add up to this. Default 1. */
    topP: option(z.number().min(0).max(1).optional()),
    /** Validates the untrained model at the start of a new run, and prints its reward. Default false. */
    beforeTraining: option(z.boolean().optional()),
    /** The reward that counts as correct. Default 1. */
    passReward: option(z.number().default(1)),
  },
  checkpoint: runOptionsAt('checkpoint.'),
  tracking: {
    /** A JSON Lines file for every rollout's task, messages and steps. */
    trajectories: option(pathSchema.optional()),
    ...runOptionsAt('tracking.'),
  },
};

const TOP_LEVEL = {
  ...runOptionsAt(''),
  /** Laid over the constructor's `agentArgs`. */
  agentArgs: option(argsSchema),
  /** Laid over the constructor's `envArgs`. */
  envArgs: option(argsSchema),
  /** Laid over the constructor's `workflowArgs`. */
  workflowArgs: option(argsSchema),
  /** rLLM's `use_workflow`. It must be true if `workflowClass` is given, and false if not. */
  useWorkflow: option(z.boolean().optional()),
};

type Sections = typeof SECTIONS;

/** An `AgentTrainer`'s config as a nested object. `Hp` is its algorithms' hyperparameters. */
export type TrainerSettings<Hp> = { [Name in keyof Sections]?: Inputs<Sections[Name]> } & Inputs<typeof TOP_LEVEL> & {
    algorithm?: { name?: 'GRPO' | 'LLMPPO' | 'LLMREINFORCE' } & Scheduled<Hp>;
  };

/** The settings of an `AgentTrainer`, with their defaults filled in. */
export type TrainerConfig = { [Name in keyof Sections]: Values<Sections[Name]> } & Values<typeof TOP_LEVEL> & {
    /** A hyperparameter that is searched is here only if it was given. */
    algorithm: { name: string } & Hyperparameters;
  };

/** The config's schema, with some fields of its sections replaced. */
function schemaOf(algorithm: z.ZodType, replaced: Record<string, Record<string, z.ZodType>> = {}): z.ZodType {
  const sectionOf = ([name, group]: [string, OptionGroup]) => [name, section({ ...shapeOf(group), ...replaced[name] })];
  const { model, ...sections } = Object.fromEntries(Object.entries(SECTIONS).map(sectionOf));
  return z.strictObject({ model, algorithm, ...sections, ...shapeOf(TOP_LEVEL) });
}

const DEFAULT_ALGORITHM = 'GRPO';
const SCHEMA = schemaOf(z.looseObject({ name: z.string().default(DEFAULT_ALGORITHM) }).prefault({}));

/** @internal The schema with the hyperparameters' names spelled out, for matching keys and suggesting them. */
export function trainerKeys(algorithms: readonly LlmAlgorithm[]): z.ZodType {
  const names = algorithms.flatMap(({ hyperparameters }) => Object.keys(hyperparameters));
  const each = (schema: z.ZodType) => z.strictObject(Object.fromEntries(names.map((name) => [name, schema])));
  return schemaOf(each(z.unknown()).extend({ name: z.string() }), {
    population: { search: each(z.looseObject({})) },
    evolution: { tournament: argsSchema, mutation: argsSchema },
  });
}

/** Checks the keys that depend on each other. */
function checkConsistency(owner: string, nested: Record<string, unknown>, problems: Problems): void {
  const has = (...keys: string[]): boolean => keys.some((key) => valueAt(nested, key));
  problems.attempt(() => assertWorkersOrCluster(owner, nested));
  const conflicts = {
    'evolution.enabled is false, so its other keys do not apply':
      valueAt(nested, 'evolution.enabled') === false &&
      has('evolution.tournament', 'evolution.mutation', 'evolution.evoSteps'),
    'model.lora does not apply with model.adapter, which has its own shape': has('model.adapter') && has('model.lora'),
    'checkpoint.steps and .overwrite need checkpoint.path or runDir, to say where checkpoints go':
      has('checkpoint.steps', 'checkpoint.overwrite') && !has('checkpoint.path', 'runDir'),
  };
  for (const [conflict, applies] of Object.entries(conflicts))
    if (applies) problems.add(new TypeError(`${owner}: ${conflict}`));
}

/** Checks each key by itself, so that every error is found, and starts with the place where its key was written. */
function checkEachKey(
  owner: string,
  settings: Override[],
  nested: Record<string, unknown>,
  algorithms: readonly LlmAlgorithm[],
  problems: Problems,
): LlmAlgorithm | undefined {
  const check = <T>(key: string, step: (where: string) => T): T | undefined => {
    const source = settings.findLast(({ path }) => isUnder(path, key) || isUnder(key.split('.'), path.join('.')));
    return problems.attempt(() => step(source?.where ?? owner));
  };
  for (const [name, part] of Object.entries(nested)) {
    if (isPlainObject(part) && (name in SECTIONS || name === 'algorithm'))
      for (const [key, value] of Object.entries(part))
        check(`${name}.${key}`, (where) => parseOptions(where, SCHEMA, { [name]: { [key]: value } }));
    else check(name, (where) => parseOptions(where, SCHEMA, { [name]: part }));
  }

  const { name = DEFAULT_ALGORITHM, ...hp } = isPlainObject(nested.algorithm) ? nested.algorithm : {};
  if (typeof name !== 'string') return undefined;
  const algorithm = check('algorithm.name', (where) => {
    const found = algorithms.find((candidate) => foldName(candidate.name) === foldName(name));
    if (found) return found;
    const names = algorithms.map((known) => known.name);
    throw new TypeError(`${where}: algorithm.name is ${show(name)}. ${suggest(name, names)}`);
  });
  if (!algorithm) return undefined;
  const { hyperparameters } = algorithm;
  for (const [key, value] of Object.entries(hp))
    check(`algorithm.${key}`, (where) =>
      parseScheduled(`${where}, for ${algorithm.name}`, 'algorithm', hyperparameters, { [key]: value }),
    );
  const search = valueAt(nested, 'population.search');
  for (const [key, range] of Object.entries(isPlainObject(search) ? search : {}))
    check(`population.search.${key}`, (where) =>
      parseRanges(`${where}: in population`, hyperparameters, { [key]: range }),
    );
  return algorithm;
}

/**
 * @internal Lays settings in Finch's or rLLM's spelling over the defaults, and finds their algorithm among those given.
 * One error lists all that is refused, with what `problems` already holds.
 */
export function resolveTrainerConfig(
  owner: string,
  given: Override[],
  algorithms: readonly LlmAlgorithm[],
  problems = new Problems(),
): { config: TrainerConfig; algorithm: LlmAlgorithm } {
  const keys = trainerKeys(algorithms);
  const { settings, ignored } = ownSettings(owner, keys, given, problems);
  const nested = nest(owner, keys, settings);
  const algorithm = checkEachKey(owner, settings, nested, algorithms, problems) as LlmAlgorithm;
  checkConsistency(owner, nested, problems);
  problems.throwIfAny();
  const parsed = parseOptions(owner, SCHEMA, nested) as TrainerConfig;
  const { name: _, ...rest } = parsed.algorithm;
  const { hyperparameters, defaults } = algorithm;
  const { values, schedules } = parseScheduled(`${owner}, for ${algorithm.name}`, 'algorithm', hyperparameters, rest);
  const { size, search: ranges = {} } = parsed.population;
  const search = ranges !== false && parseRanges(`${owner}: in population`, hyperparameters, ranges);
  const isSearched = (key: string): boolean => {
    const entry = hyperparameters[key];
    return search !== false && (key in search || (isTunable(entry) && entry.search !== undefined));
  };
  const maxNewTokens = parsed.data.maxResponseLength ?? defaults.maxNewTokens;
  const fixed = Object.entries({ ...defaults, maxNewTokens }).filter(([key]) => !isSearched(key));
  const complete = {
    algorithm: { name: algorithm.name, ...Object.fromEntries(fixed), ...values, ...schedules },
    population: { size, search },
  };
  if (ignored.length > 0) {
    const verbs = ignored.length > 1 ? 'have no meaning in Finch, and are' : 'has no meaning in Finch, and is';
    warn(`${owner}: ${ignored.join(', ')} ${verbs} passed over`);
  }
  return { config: { ...parsed, ...complete } as TrainerConfig, algorithm };
}
