import {
  type Hyperparameters,
  isTunable,
  parseHyperparameters,
  parseRanges,
  type SearchRange,
} from '../../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { assertOnePlace } from '../../cluster/address.js';
import { count, parseOptions, pathSchema, section, whole, z } from '../../core/options.js';
import { nest, type Override, overridesOf } from '../../core/overrides.js';
import { foldName, show, suggest } from '../../core/text.js';
import { secondsSchema } from '../../llm/gyms/failures.js';
import { loraSchema } from '../../llm/lora.js';
import { stopSchema } from '../../llm/prompts.js';
import { argsSchema } from '../../llm/rollouts/workflows.js';
import { trackerShape } from '../../tracking/tracker-options.js';
import { runSchema } from '../options.js';
import { translateRllmKeys } from './rllm-keys.js';

export const DEFAULT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const OWNER = 'AgentTrainer: config';

const files = z
  .union([pathSchema, z.array(pathSchema).min(1)], { error: 'must be a path or a list of paths' })
  .optional();
const run = runSchema.shape;

const schema = z.strictObject({
  model: section({
    name: pathSchema.default(DEFAULT_MODEL),
    revision: z.string().optional(),
    lora: loraSchema.optional(),
    adapter: pathSchema.optional(),
    templateVariables: z.record(z.string(), z.unknown()).optional(),
  }),
  algorithm: z.looseObject({ name: z.string().default('GRPO') }).prefault({}),
  data: section({
    trainBatchSize: count.default(8),
    valBatchSize: count.optional(),
    maxPromptLength: count.optional(),
    maxResponseLength: count.optional(),
    shuffle: z.boolean().default(true),
    trainFiles: files,
    valFiles: files,
  }),
  rollout: section({
    maxTurns: count.default(10),
    concurrency: count.default(64),
    timeout: secondsSchema.default(Infinity),
    stallTimeout: secondsSchema.optional(),
    retries: whole.max(100).default(1),
    maskOverlong: z.boolean().default(false),
    stop: stopSchema,
  }),
  training: section({ maxSteps: count.optional(), numEpochs: count.optional(), target: run.target }),
  population: section({ size: count.max(4096).default(2), search: z.unknown().optional() }),
  evolution: section({
    enabled: z.boolean().default(true),
    evoSteps: count.optional(),
    tournament: argsSchema,
    mutation: argsSchema,
  }),
  validation: section({
    interval: count.optional(),
    rows: count.default(64),
    samples: count.default(1),
    temperature: z.number().min(0).optional(),
    passReward: z.number().default(1),
  }),
  checkpoint: section({
    path: run.checkpointPath,
    steps: count.optional(),
    overwrite: run.overwriteCheckpoints,
    resume: run.resume,
  }),
  tracking: section({
    trajectories: pathSchema.optional(),
    ...runSchema.pick({ verbose: true, logCsv: true, report: true }).shape,
    ...trackerShape,
  }),
  ...runSchema.pick({
    seed: true,
    workers: true,
    device: true,
    cluster: true,
    runDir: true,
    saveElite: true,
    elitePath: true,
  }).shape,
  agentArgs: argsSchema,
  envArgs: argsSchema,
  workflowArgs: argsSchema,
  useWorkflow: z.boolean().optional(),
});

type Parsed = z.output<typeof schema>;

/** The settings of an `AgentTrainer`, with their defaults filled in. */
export type TrainerConfig = Omit<Parsed, 'algorithm' | 'population'> & {
  /** A hyperparameter that is searched is here only if it was given. */
  algorithm: { name: string } & Hyperparameters;
  population: { size: number; search?: Record<string, SearchRange> | false };
};

/** The schema with the hyperparameters' names spelled out, for matching keys and suggesting them. */
export function spelledOut(algorithms: readonly LlmAlgorithm[]): z.ZodType {
  const names = algorithms.flatMap(({ hyperparameters }) => Object.keys(hyperparameters));
  const each = z.strictObject(Object.fromEntries(names.map((name) => [name, z.unknown()])));
  return schema.extend({
    algorithm: each.extend({ name: z.string() }),
    population: schema.shape.population
      .unwrap()
      .extend({ search: z.strictObject(Object.fromEntries(names.map((name) => [name, z.looseObject({})]))) }),
  });
}

type Resolved = { config: TrainerConfig; algorithm: LlmAlgorithm };

/** Lays a config in any of its forms over the defaults, and finds its algorithm among those given. */
export function resolveConfig(given: unknown, algorithms: readonly LlmAlgorithm[]): Resolved {
  return resolveOverrides(OWNER, overridesOf(OWNER, given), algorithms);
}

export function resolveOverrides(owner: string, given: Override[], algorithms: readonly LlmAlgorithm[]): Resolved {
  const overrides = translateRllmKeys(owner, given);
  const parsed = parseOptions(owner, schema, nest(owner, spelledOut(algorithms), overrides));
  assertOnePlace(owner, parsed);
  const { name, ...rest } = parsed.algorithm;
  const algorithm = algorithms.find((candidate) => foldName(candidate.name) === foldName(name));
  if (!algorithm)
    throw new TypeError(
      `${owner}: algorithm.name is ${show(name)}. ${suggest(
        name,
        algorithms.map((known) => known.name),
      )}`,
    );
  const { hyperparameters, defaults } = algorithm;
  const hp = parseHyperparameters(`${owner}, for ${algorithm.name}`, 'algorithm', hyperparameters, rest);
  const { size, search: ranges = {} } = parsed.population;
  const search = ranges !== false && parseRanges(`${owner}: in population`, hyperparameters, ranges);
  const isSearched = (key: string): boolean => {
    const entry = hyperparameters[key];
    return search !== false && (key in search || (isTunable(entry) && entry.search !== undefined));
  };
  const fixed = Object.entries({
    ...defaults,
    maxNewTokens: parsed.data.maxResponseLength ?? defaults.maxNewTokens,
  }).filter(([key]) => !isSearched(key));

  const { enabled, tournament, mutation, evoSteps } = parsed.evolution;
  if (!enabled && (tournament || mutation || evoSteps))
    throw new TypeError(`${owner}: evolution.enabled is false, so its other keys do not apply`);
  if (parsed.model.adapter && parsed.model.lora)
    throw new TypeError(`${owner}: model.lora does not apply with model.adapter, which has its own shape`);
  if (
    (parsed.checkpoint.steps !== undefined || parsed.checkpoint.overwrite) &&
    !parsed.checkpoint.path &&
    !parsed.runDir
  )
    throw new TypeError(
      `${owner}: checkpoint.steps and .overwrite need checkpoint.path or runDir, to say where checkpoints go`,
    );
  const config = {
    ...parsed,
    algorithm: { name: algorithm.name, ...Object.fromEntries(fixed), ...hp },
    population: { size, search },
  };
  return { config, algorithm };
}
