// The keys of a config file: the run's options, and those that describe its population, environment and strategies.

import type { AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { scheduleSchemaOf } from '../../src/agent/algorithm/hp-schedule.js';
import {
  type HyperparameterSchema,
  isTunable,
  numberSchema,
  valueSchema,
} from '../../src/agent/algorithm/hyperparameters.js';
import { clusterSchema } from '../../src/cluster/address.js';
import { count, section, whole, z } from '../../src/core/options.js';
import { unwrapped } from '../../src/core/overrides.js';
import { pointsSchema } from '../../src/evolution/scheduled.js';
import { rewardNameSchema } from '../../src/llm/gyms/weighted-rewards.js';
import { loraSchema } from '../../src/llm/lora.js';
import { toolsSchema } from '../../src/llm/model/messages.js';
import { conversationSchema } from '../../src/llm/prompts.js';
import { cnnSchema } from '../../src/nn/cnn-options.js';
import { netSchema } from '../../src/nn/network.js';
import type { Scope } from '../../src/training/spec/option.js';
import { ALL_OPTIONS, SCOPES } from '../../src/training/spec/options.js';
import type { RunSpec } from '../../src/training/spec/spec.js';
import { STRATEGIES } from '../../src/training/spec/strategies.js';

/** A run folder's config says which version it has, so that a later one can be told from it. */
export const CONFIG_VERSION = 1;

export interface KeyInfo {
  scope?: Scope;
  /**
   * `input` is a file that must exist, and `dataset` is one or a hub id. `maybe` is a path if something exists there,
   * and otherwise a name.
   */
  path?: 'input' | 'dataset' | 'maybe';
  /** For a key that is either one value or a section: the schema of each. */
  forms?: { value: z.ZodType; section: z.ZodType };
}

export const keyInfo = new WeakMap<z.core.$ZodType, KeyInfo>();

function key<T extends z.ZodType>(schema: T, description?: string, scope?: Scope, path?: KeyInfo['path']) {
  const field = schema.optional().meta({ description });
  keyInfo.set(field, { scope, path });
  return field;
}

const { llm, episodes, scoredAlone, selfPlay, offline, offPolicy, soloOffPolicy, soloOnPolicy, reasoning } = SCOPES;
const withDataset: Scope = (algorithm) => offline(algorithm) || llm(algorithm);

/** The keys that the run's options have in a section. `Names` are those that the command itself reads. */
function runOptionsIn<Names extends keyof RunSpec>(
  name: string,
): { [Name in Names]: z.ZodOptional<z.ZodType<RunSpec[Name]>> } {
  const fields = ALL_OPTIONS.flatMap(({ schema, keys: { file } }) => {
    if (!file?.startsWith(`${name}.`)) return [];
    const applies: Scope = (algorithm) => ALL_OPTIONS.some(({ keys, scope }) => keys.file === file && scope(algorithm));
    return [[file.slice(name.length + 1), key(unwrapped(schema) as z.ZodType, undefined, applies)]];
  });
  return Object.fromEntries(fields);
}

const text = z.string().min(1);
const flag = z.boolean();
const share = z.number().min(0).max(1);
const weight = z.number().min(0);

const moduleKeys = (scope?: Scope) => ({
  module: key(text, 'A JavaScript or TypeScript file of your own.', scope, 'input'),
  exportName: key(text, "The module's export. Default: default.", scope),
  options: key(z.unknown(), 'Plain data for that export.', scope),
});
const codeSchema = z.strictObject(moduleKeys());
export const namedCodeSchema = codeSchema.extend({ name: key(text, 'The name of a built-in one.') });

const envKeys = {
  name: key(text, "A built-in id, one of Gymnasium's or PettingZoo's, a module's path, or a language task."),
  ...moduleKeys(episodes),
  options: key(z.unknown(), 'Plain data for the environment or task.'),
  numEnvs: key(count, 'Copies that are stepped together. Default 8.', episodes),
  maxEpisodeSteps: key(count, 'Truncates episodes at this length.', episodes),
  frameStack: key(count, 'Each observation is this many of the latest.', episodes),
  processes: key(count, "Python processes that share a thread's copies of a Python environment. Default 1.", episodes),
};

const environment = section({
  ...envKeys,
  ...runOptionsIn<'minariDatasetId' | 'maxReward'>('environment'),
  swapChannels: key(flag, 'Images are [H, W, C]. Default: as their shape suggests.', episodes),
  dataset: key(
    text,
    'An HDF5 file or Minari folder; for a language model, JSON, CSV, Parquet or a hub id.',
    withDataset,
    'dataset',
  ),
  datasetConfig: key(text, 'The subset of a hub dataset that has several.', llm),
  datasetSplit: key(text, 'The split of a hub dataset that is trained on. Default train.', llm),
  datasetRevision: key(text, "A hub dataset's branch, tag or commit. Default main.", llm),
  randomSteps: key(count, 'In place of a dataset: record this many steps of random play.', offline),
  testDataset: key(text, 'The rows that score the members. Default: a part of dataset.', llm, 'dataset'),
  testDatasetSplit: key(text, 'The split that scores the members: of test_dataset, or else of dataset.', llm),
  trainTestSplit: key(z.number().gt(0).lt(1), 'The share of dataset that is trained on. Default 0.9.', llm),
  columns: key(z.record(z.string(), text), "From a column's name in the file to the name that is wanted.", llm),
  batchSize: key(count, 'Rows in an iteration. Default 8.', llm),
  conversationTemplate: key(conversationSchema, 'Messages in which {column} is filled in from the row.', llm),
  tools: key(toolsSchema, 'JSON schemas of the functions that the model may call.', llm),
  templateVariables: key(z.record(z.string(), z.unknown()), "Variables for the model's chat template.", llm),
  reward: key(namedCodeSchema, "exact, gsm8k, a task's name or a module. Default: the task's own.", reasoning),
  rewards: key(
    z
      .array(
        codeSchema.extend({
          name: rewardNameSchema.meta({ description: 'Its name in the logs. Without a module, a built-in reward.' }),
          weight: key(z.number(), 'What its value is multiplied by. Default 1.'),
          group: key(flag, "The module scores all of a row's completions at once."),
        }),
      )
      .min(1),
    'Several weighted rewards, in place of reward.',
    reasoning,
  ),
  stop: key(z.union([text, z.array(text)], { error: 'must be text or a list' }), 'Ends a completion.', reasoning),
  rewardTimeout: key(z.number().gt(0), 'Seconds that one reward may take.', reasoning),
  rewardConcurrency: key(count, 'Rewards that one member may wait for at once.', reasoning),
});

const cluster = key(
  clusterSchema
    .partial({ url: true })
    .extend({ root: key(text, "What the workers' --root is a copy of.", undefined, 'input') }),
  'Train on the machines that run finch worker. The url defaults to FINCH_REDIS_URL.',
);

const training = section({
  popSize: key(count.max(4096), 'Members. Default 4.'),
  ...runOptionsIn<
    | 'maxSteps'
    | 'totalSteps'
    | 'share'
    | 'evoSteps'
    | 'seed'
    | 'evalSteps'
    | 'epsStart'
    | 'epsEnd'
    | 'epsDecay'
    | 'maxSeconds'
    | 'opponentShare'
    | 'archiveSize'
  >('training'),
  iterations: key(count, 'Iterations per member, in place of max_steps.', llm),
  hpo: key(flag, 'False trains the members side by side, with no selection or mutation.'),
  // A file gives these options in forms of its own.
  cluster,
  fitness: key(codeSchema, undefined, scoredAlone),
  curriculum: key(codeSchema, undefined, episodes),
  opponents: key(
    z.array(
      z.union([text, codeSchema.extend({ module: text })], { error: 'must be a path, or a section with module' }),
    ),
    "Your own players, to train against and to be rated beside: agents' files, run folders, or bots' modules.",
    selfPlay,
  ),
  collectRollouts: key(codeSchema, undefined, soloOnPolicy),
});

const rangeSchema = z.strictObject({
  min: key(z.number(), 'The lowest value.'),
  max: key(z.number(), 'The highest value.'),
  choices: key(z.array(z.number()).min(1), 'The only values to try, in place of min and max.'),
  shrinkFactor: key(z.number().gt(0).max(1), 'What a step down multiplies by.'),
  growFactor: key(z.number().min(1), 'What a step up multiplies by.'),
});

const mutation = z.strictObject({
  strategy: key(
    z.enum(Object.keys(STRATEGIES.mutation)),
    'With pb2, a model of the run proposes hyperparameters, and with schedule they follow points. Default random.',
  ),
  probabilities: section({
    noMut: key(weight, 'The weight of no mutation.'),
    archMut: key(weight, 'The weight of a change of width or depth.', episodes),
    newLayer: key(share, 'The chance that an architecture mutation changes the depth and not a width.', episodes),
    paramsMut: key(weight, 'The weight of noise on the weights.', episodes),
    actMut: key(weight, 'The weight of another activation.', episodes),
    rlHpMut: key(weight, 'The weight of a change of one hyperparameter.'),
    resampleMut: key(
      weight,
      'The weight of a change of all the searched hyperparameters. Default 0 if rl_hp_mut is given.',
    ),
  }),
  rlHpSelection: z.record(z.string(), rangeSchema).optional(),
  mutationSd: key(weight, 'The size of the noise on the weights.', episodes),
  mutateElite: key(flag, 'Also mutate the member that elitism kept.'),
  resampleRate: key(share, 'The chance that resampling draws a hyperparameter afresh.'),
  resampleSd: key(weight, "The size of resampling's other moves, as a share of each range."),
  patience: key(
    valueSchema({ default: Infinity, description: '', integer: true, min: 1, max: Infinity }) as z.ZodType<number>,
    'Generations without progress before the search restarts, or inf.',
  ),
  exploration: key(weight, "For pb2: the standard deviations that are added to a proposal's expected gain (UCB)."),
  memory: key(count, 'For pb2: the latest results that its model is fitted to.'),
  points: key(pointsSchema, "For schedule: the values that hold from each number of a member's training steps on."),
});

const selectionStrategy = section({
  strategy: key(z.enum(Object.keys(STRATEGIES.tournament)), 'Default tournament.'),
  tournamentSize: key(count, 'Members that each tournament draws.'),
  elitism: key(flag, "Keep the generation's best."),
  window: key(count, 'Compare members by the mean of this many fitnesses.'),
  grace: key(whole, 'Tournaments that may wait for progress after a restart.'),
  nSubpopulations: key(count.min(2).max(4096), 'The number of sub-populations, for multi_frequency. Default 2.'),
  evolutionFrequencyRatios: key(z.array(count), 'Generations between the selections of each sub-population.'),
  nWinners: key(count, 'How many winners a sub-population has, whose copies replace the losers.'),
  nSurvivors: key(whole, 'How many members of a sub-population stay without being copied.'),
  nOpenForMigration: key(count, 'How many members of a sub-population give way to fitter ones from the others.'),
  nLosers: key(count, 'How many members of a sub-population are replaced by copies of its winners.'),
});

const net = netSchema.shape;
const network = section({
  hidden: key(net.hidden, 'The widths of the hidden layers.', episodes),
  activation: key(net.activation, 'The activation function.', episodes),
  layerNorm: key(flag, 'LayerNorm before each activation.', episodes),
  minWidth: key(net.minWidth, 'The least width that mutation may give a layer.', episodes),
  maxWidth: key(net.maxWidth, 'The greatest width that mutation may give a layer.', episodes),
  minLayers: key(net.minLayers, 'The fewest hidden layers that mutation may leave.', episodes),
  maxLayers: key(net.maxLayers, 'The most hidden layers that mutation may make.', episodes),
  cnn: key(z.strictObject(cnnSchema.shape), 'The convolutions that images go through.', episodes),
  flattenImages: key(flag, 'Use no convolutions.', episodes),
  lstm: key(net.lstm, 'The width of the LSTM, if the algorithm is recurrent.', episodes),
  ...moduleKeys(episodes),
  from: key(
    text,
    "An agent's file or a run folder, whose networks and normalisers every member starts from.",
    episodes,
    'input',
  ),
  warmUp: key(whole, 'With from: the updates after which the policy learns at its full rate.', episodes),
  model: key(text, "A language model's hub id or folder.", llm, 'maybe'),
  revision: key(text, "The model's branch or commit on the hub.", llm),
  maxContextLength: key(count, 'A limit on a prompt and its answer together.', llm),
  lora: key(loraSchema, "The adapter's shape.", llm),
  adapter: key(text, 'The folder of an adapter to start from, in place of lora.', llm, 'input'),
});

const fileSchema = z.strictObject({
  version: key(
    z.literal(CONFIG_VERSION, { error: 'is not one that this Finch reads. Upgrade Finch' }),
    "The version of the file's format.",
  ),
  algorithm: namedCodeSchema.loose(),
  environment,
  evalEnvironment: key(z.strictObject(envKeys), 'Scores the members, in place of environment.', scoredAlone),
  training,
  mutation: mutation.prefault({}),
  selectionStrategy,
  network,
  replayBuffer: section({
    maxSize: key(count, 'Transitions that the population shares.', offPolicy),
    perBuffer: key(flag, 'Prioritised replay. Default: only for RainbowDQN.', soloOffPolicy),
    alpha: key(share, 'How strongly priorities count.', soloOffPolicy),
    nStepBuffer: key(flag, 'Multi-step returns, of algorithm.n_step steps or else 3.', soloOffPolicy),
  }),
  tracking: section({
    ...runOptionsIn<'verbose' | 'tensorboard' | 'wandbOptions'>('tracking'),
    report: key(flag, 'Keeps report.html fresh. Default true.'),
  }),
});

export type Config = z.output<typeof fileSchema>;
export type Code = z.output<typeof namedCodeSchema>;
export type EnvConfig = NonNullable<Config['evalEnvironment']>;

/** For a language model, AgileRL's `batch_size` counts rows, and Finch's own goes by this name. */
export const MINI_BATCH = 'miniBatchSize';

/** An algorithm's hyperparameters, by the names that they have in a file. */
export function hyperparametersOf(algorithm: AlgorithmBase): HyperparameterSchema {
  if (!llm(algorithm)) return algorithm.hyperparameters;
  const { batchSize, ...rest } = algorithm.hyperparameters;
  return { ...rest, [MINI_BATCH]: batchSize };
}

function hyperparameterKey(entry: HyperparameterSchema[string]): z.ZodType {
  if (!isTunable(entry)) return key(valueSchema(entry), entry.description);
  const forms = { value: valueSchema(entry), section: scheduleSchemaOf(numberSchema(entry)) };
  const error = 'must be a number, or a schedule with from and to';
  const field = key(z.union([forms.value, forms.section], { error }), entry.description);
  keyInfo.set(field, { forms });
  return field;
}

/** The schema with every hyperparameter spelled out. */
export function schemaWith(hyperparameters: HyperparameterSchema): z.ZodType<Config> {
  const entries = Object.entries(hyperparameters);
  const values = entries.map(([name, entry]) => [name, hyperparameterKey(entry)]);
  const ranges = entries.filter(([, entry]) => isTunable(entry)).map(([name]) => [name, rangeSchema.optional()]);
  const rlHpSelection = key(
    z.strictObject(Object.fromEntries(ranges)),
    "The hyperparameters that evolve, and their ranges. Default: the algorithm's, except those that are set.",
  );
  const schema = fileSchema.extend({
    algorithm: namedCodeSchema.extend(Object.fromEntries(values)),
    mutation: mutation.extend({ rlHpSelection }).prefault({}),
  });
  return schema as z.ZodType as z.ZodType<Config>;
}

const rows = z.array(z.record(z.string(), z.unknown()));

/** What a file for AgentTrainer has beside the trainer's own config. */
export const trainerFileSchema = z.strictObject({
  version: fileSchema.shape.version,
  cluster,
  agentTrainer: section({
    agentClass: key(namedCodeSchema, 'ChatAgent, ToolAgent or a module.'),
    envClass: key(namedCodeSchema, 'GuessNumberEnv, FrozenLakeEnv, ToolEnv or a module.'),
    workflowClass: key(namedCodeSchema, 'A module, in place of agent_class and env_class.'),
    task: key(text, 'A task whose questions are the rows, in place of data.train_files.'),
    taskOptions: key(z.unknown(), "The task's options."),
    trainDataset: key(rows, 'The rows themselves, in place of data.train_files.'),
    valDataset: key(rows, 'The rows that score the members.'),
  }),
});
