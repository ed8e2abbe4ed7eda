import { lastValueOf } from '../../agent/algorithm/hp-schedule.js';
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { Address } from '../../cluster/address.js';
import { codeSchema } from '../../core/modules.js';
import { count, parseOptions, z } from '../../core/options.js';
import { overridesOf } from '../../core/overrides.js';
import { withoutApiKeys } from '../../core/secrets.js';
import { foldName } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import { Dataset, type Row, rowsOf } from '../../data/text/dataset.js';
import { type LlmAgent, llmAgentSchema } from '../../llm/agent.js';
import { evaluateOnGym } from '../../llm/gyms/gym.js';
import { RolloutGym, type RolloutGymOptions } from '../../llm/gyms/rollouts.js';
import { type RolloutReport, reportOf, Transcripts } from '../../llm/gyms/transcripts.js';
import { loadModel } from '../../llm/language-model.js';
import { adapterAgent, createLlmAgents } from '../../llm/population.js';
import type { ClassOrFactory, Workflow, WorkflowEpisode, WorkflowReward } from '../../llm/rollouts/contracts.js';
import { type AgentSetup, argsSchema, builderOf, checkSetup, MultiTurnWorkflow } from '../../llm/rollouts/workflows.js';
import type { TrainingResult } from '../loop/result.js';
import { runTraining } from '../run.js';
import { runHost } from '../setup.js';
import { trainerKeyNames, withKeyNames } from '../spec/key-names.js';
import { shapeOf } from '../spec/option.js';
import { COMMON, TRACKING } from '../spec/options.js';
import { optionsIn, parseSpec, type RunSpec } from '../spec/spec.js';
import { strategyFrom } from '../spec/strategies.js';
import { resolveTrainerConfig, type TrainerConfig, type TrainerSettings } from '../spec/trainer-config.js';
import { firstValidation } from './first-validation.js';
import type { RunOptions } from './training-functions.js';

/** Give `envClass` and what goes with it, or else `workflowClass`. */
export interface TrainerOptions<Hp> extends Partial<AgentSetup> {
  /** The workflow, which is built for each rollout with `workflowArgs`. */
  workflowClass?: ClassOrFactory<Workflow<never, WorkflowEpisode | WorkflowReward>>;
  workflowArgs?: object;
  /** A nested object, an object with dotted keys, or a list of `key=value`. */
  config?: TrainerSettings<Hp> | object | readonly string[];
  /** The training rows, each of which is a task. Default: the rows of `data.trainFiles`. */
  trainDataset?: Iterable<object>;
  /** The rows that score the members. Default: the rows of `data.valFiles`, or else training rows. */
  valDataset?: Iterable<object>;
}

export interface Validation {
  /** The mean reward. */
  fitness: number;
  /** `pass@1` and so on, and the other means of a validation. */
  metrics: Record<string, number>;
  rollouts: RolloutReport[];
}

const OWNER = 'AgentTrainer';
const CONFIG = `${OWNER}: config`;

const classOrFactory = codeSchema<ClassOrFactory<unknown>>().optional();
const schema = z.strictObject({
  agentClass: classOrFactory,
  agentArgs: argsSchema,
  envClass: classOrFactory,
  envArgs: argsSchema,
  workflowClass: classOrFactory,
  workflowArgs: argsSchema,
  config: z.unknown().default({}),
  trainDataset: z.unknown().optional(),
  valDataset: z.unknown().optional(),
});
const trainSchema = z.strictObject(
  shapeOf({ signal: COMMON.signal, onGeneration: TRACKING.onGeneration, loggers: TRACKING.loggers }),
);
const evaluateSchema = z.strictObject({
  agent: llmAgentSchema.optional(),
  dataset: z.unknown().optional(),
  rows: count.optional(),
});

/** Lays the config's arguments over the constructor's, key by key, in the constructor's spelling. */
function merged(under: object | undefined, over: object | undefined): object | undefined {
  if (!under || !over) return under ?? over;
  const isSection = (value: unknown): value is object => value?.constructor === Object;
  const entries = Object.entries(over).map(([given, value]) => {
    const key = Object.keys(under).find((name) => foldName(name) === foldName(given)) ?? given;
    const old: unknown = Reflect.get(under, key);
    return [key, isSection(old) && isSection(value) ? merged(old, value) : value];
  });
  return { ...under, ...Object.fromEntries(entries) };
}

/** The workflow that the options mean: the user's, or in agent mode the multi-turn one. */
function workflowOf(
  options: z.output<typeof schema>,
  config: TrainerConfig,
): { workflowClass: ClassOrFactory<unknown>; args: object | undefined; code: RolloutGymOptions['code'] } {
  const { agentClass, envClass, workflowClass } = options;
  const [agentArgs, envArgs, workflowArgs] = (['agentArgs', 'envArgs', 'workflowArgs'] as const).map((name) =>
    merged(options[name], config[name]),
  );
  const setup = { agentClass, agentArgs, envClass, envArgs };
  if (config.useWorkflow === (workflowClass === undefined))
    throw new TypeError(
      `${OWNER}: rllm.workflow.use_workflow is ${config.useWorkflow}, but workflowClass is ${workflowClass ? 'given' : 'missing'}`,
    );
  if (workflowClass) {
    const [misplaced] = Object.entries(setup).find(([, value]) => value !== undefined) ?? [];
    if (misplaced)
      throw new TypeError(`${OWNER}: with workflowClass, ${misplaced} is not used. Put it in workflowArgs`);
    return { workflowClass, args: workflowArgs, code: { workflowClass, workflowArgs } };
  }
  if (workflowArgs) throw new TypeError(`${OWNER}: workflowArgs needs workflowClass`);
  if (!envClass)
    throw new TypeError(`${OWNER}: give envClass, with agentClass unless ChatAgent will do, or give workflowClass`);
  return { workflowClass: MultiTurnWorkflow, args: setup, code: { workflowClass: MultiTurnWorkflow, ...setup } };
}

/** Checks given rows at once. Files are read when the rows are asked for. */
function datasetOf(
  name: string,
  given: unknown,
  key: string,
  files: string | string[] | undefined,
): (() => Promise<readonly Row[]>) | undefined {
  if (given !== undefined && files) throw new TypeError(`${OWNER}: give ${name} or ${key}, not both`);
  if (files) {
    const load = () => Promise.all([files].flat().map((file) => Dataset.load(file)));
    return async () =>
      rowsOf(
        `${OWNER}: ${key}`,
        (await load()).flatMap(({ rows }) => rows),
        [],
      );
  }
  const rows = given === undefined ? undefined : rowsOf(`${OWNER}: ${name}`, given, []);
  return rows && (async () => rows);
}

function frozen<T extends object>(config: T): T {
  for (const part of Object.values(config)) if (part?.constructor === Object) Object.freeze(part);
  return Object.freeze(config);
}

/** All of `AgentTrainer` but its list of algorithms, which lie outside `src`. */
export class AgentTrainerBase {
  /** The settings, with their defaults, and without the password of `cluster.url` or an API key. Read only. */
  readonly config: TrainerConfig;
  private readonly algorithm: LlmAlgorithm;
  private readonly workflow: ReturnType<typeof workflowOf>;
  private readonly strategies: { tournament?: object; mutation?: object };
  private readonly trainRows: () => Promise<readonly Row[]>;
  private readonly valRows: () => Promise<readonly Row[]>;
  // The config with its password and API key, hidden from `console.log`.
  readonly #config: TrainerConfig;
  private population: Promise<LlmAgent[]> | undefined;

  protected constructor(given: unknown, algorithms: readonly LlmAlgorithm[]) {
    const options = parseOptions(OWNER, schema, given);
    const { config, algorithm } = resolveTrainerConfig(CONFIG, overridesOf(CONFIG, options.config), algorithms);
    const { cluster } = config;
    this.#config = config;
    this.config = frozen({
      ...config,
      tracking: withoutApiKeys(config.tracking),
      ...(cluster && { cluster: { ...cluster, url: String(new Address(cluster.url)) } }),
    });
    this.algorithm = algorithm;
    this.workflow = workflowOf(options, config);
    const { evolution } = config;
    const kinds = evolution.enabled ? (['tournament', 'mutation'] as const) : [];
    this.strategies = Object.fromEntries(
      kinds.map((kind) => [kind, strategyFrom(`${CONFIG}: evolution.${kind}`, kind, evolution[kind])]),
    );
    const trainRows = datasetOf('trainDataset', options.trainDataset, 'data.trainFiles', config.data.trainFiles);
    if (!trainRows) throw new TypeError(`${OWNER}: trainDataset is required`);
    this.trainRows = trainRows;
    this.valRows =
      datasetOf('valDataset', options.valDataset, 'data.valFiles', config.data.valFiles) ??
      (() => {
        warn('there is no valDataset, so members are scored on training rows');
        return trainRows();
      });
  }

  /** Trains a new population, or the one in `checkpoint.resume`. */
  async train(
    options: Pick<RunOptions<Hyperparameters, LlmAgent>, 'signal' | 'onGeneration' | 'loggers'> = {},
  ): Promise<TrainingResult<Hyperparameters, LlmAgent>> {
    const overrides = parseOptions(`${OWNER}.train`, trainSchema, options);
    const result = await withKeyNames(trainerKeyNames(this.algorithm), async () =>
      runTraining(await this.spec(overrides)),
    );
    return result as TrainingResult<Hyperparameters, LlmAgent>;
  }

  /** @internal The run that the config describes, with some options laid over it. This loads the model. */
  async spec(overrides: object): Promise<RunSpec> {
    const path = this.config.tracking.trajectories;
    const trajectories = path === undefined ? undefined : { path, transcripts: new Transcripts() };
    const [trainRows, valRows] = [await this.trainRows(), await this.valRows()];
    const env = await this.gym(trainRows, valRows, trajectories?.transcripts.observe);
    const options = { ...optionsIn(this.#config, 'trainer', this.algorithm), ...this.strategies, ...overrides, env };
    // Code that can't travel is refused before the model loads, which may take minutes.
    const { cluster } = options as Partial<RunSpec>;
    if (cluster) await runHost.get().assertPortable(OWNER, cluster, { code: [this.workflow.code] });
    const spec = parseSpec(OWNER, this.algorithm, { ...options, pop: await this.members() });
    const first = this.config.validation.beforeTraining
      ? [firstValidation(spec, await this.gym([], valRows, undefined))]
      : [];
    return { ...spec, loggers: [...spec.loggers, ...first], trajectories };
  }

  /** Validates an agent, or by default the untrained one, on all of `dataset` or else of `valDataset`. */
  async evaluate(
    options: { agent?: LlmAgent<unknown>; dataset?: Iterable<object>; rows?: number } = {},
  ): Promise<Validation> {
    const { agent: given, dataset, rows = Infinity } = parseOptions(`${OWNER}.evaluate`, evaluateSchema, options);
    const tasks = dataset === undefined ? await this.valRows() : rowsOf(`${OWNER}.evaluate: dataset`, dataset, []);
    return withKeyNames(trainerKeyNames(this.algorithm), () => this.validate(given, tasks, rows));
  }

  private async validate(
    given: LlmAgent<unknown> | undefined,
    tasks: readonly Row[],
    rows: number,
  ): Promise<Validation> {
    const rollouts: RolloutReport[] = [];
    const gym = await this.gym([], tasks, () => (finished) => {
      for (const rollout of finished) rollouts.push(reportOf(rollout));
    });
    const agent = given ?? (await this.members())[0];
    const prepared = await gym.open({
      model: agent.model,
      seed: this.config.seed ?? 0,
      evalRows: rows,
      maxReward: undefined,
      training: false,
    });
    const { fitness, metrics } = await evaluateOnGym(prepared, agent, this.config.device);
    return { fitness, metrics, rollouts };
  }

  private members(): Promise<LlmAgent[]> {
    const make = async (): Promise<LlmAgent[]> => {
      const {
        model: settings,
        algorithm: { name: _, ...hp },
        population,
        seed,
        tracking,
      } = this.config;
      const source = { algorithm: this.algorithm };
      const model = await loadModel(settings.name, { revision: settings.revision, verbose: tracking.verbose });
      const from = settings.adapter === undefined ? undefined : await adapterAgent(settings.adapter, model, source);
      return createLlmAgents(source, { model, lora: settings.lora, from, hp, seed, ...population });
    };
    this.population ??= make().catch((error: unknown) => {
      this.population = undefined;
      throw error;
    });
    return this.population;
  }

  private async gym(
    trainDataset: readonly Row[],
    testDataset: readonly Row[],
    observe: RolloutGymOptions['observe'],
  ): Promise<RolloutGym> {
    const { data, rollout, validation, model, algorithm } = this.config;
    const { workflowClass, args, code } = this.workflow;
    const build = await builderOf(`${OWNER}: workflowClass`, workflowClass, args);
    // One workflow is built now, so that wrong arguments and modules are refused before the model loads.
    const probe = await build();
    await checkSetup(probe);
    await (probe as Workflow | undefined)?.close?.();
    const {
      concurrency,
      retries,
      maskOverlong,
      stallTimeout = Number.isFinite(rollout.timeout) ? rollout.timeout + 1 : 60,
      ...limits
    } = rollout;
    const {
      samples,
      temperature = samples > 1 ? (lastValueOf(algorithm.temperature) ?? 1) : 0,
      topK = 0,
      topP = 1,
      passReward,
    } = validation;
    const { maxPromptLength = Infinity, maxResponseLength = Infinity, valBatchSize = Infinity } = data;
    return new RolloutGym({
      ...{ trainDataset, testDataset, concurrency, retries, maskOverlong, observe, code },
      batchSize: data.trainBatchSize,
      shuffle: data.shuffle,
      rules: {
        ...limits,
        stallTimeout,
        maxPromptLength,
        maxResponseLength,
        passReward,
        templateVariables: model.templateVariables,
        makeWorkflow: async () => build(),
      },
      validation: { samples, temperature, topK, topP, batchSize: valBatchSize },
    });
  }
}
