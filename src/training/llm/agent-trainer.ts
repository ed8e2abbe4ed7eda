import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { Address } from '../../cluster/address.js';
import { codeSchema } from '../../core/modules.js';
import { count, parseOptions, z } from '../../core/options.js';
import { withoutApiKeys } from '../../core/secrets.js';
import { foldName } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import { Dataset, type Row, rowsOf } from '../../data/text/dataset.js';
import { Mutations } from '../../evolution/mutations.js';
import { TournamentSelection } from '../../evolution/tournament.js';
import { type LlmAgent, llmAgentSchema } from '../../llm/agent.js';
import { evaluateOnGym } from '../../llm/gyms/gym.js';
import { RolloutGym, type RolloutGymOptions } from '../../llm/gyms/rollouts.js';
import { loadModel } from '../../llm/language-model.js';
import { adapterAgent, createLlmAgents } from '../../llm/population.js';
import type { ClassOrFactory, Workflow } from '../../llm/rollouts/contracts.js';
import { type AgentSetup, argsSchema, builderOf, checkSetup, MultiTurnWorkflow } from '../../llm/rollouts/workflows.js';
import { portable, rootOf } from '../cluster/coordinator.js';
import { type RunOptions, runSchema } from '../options.js';
import type { TrainingResult } from '../run-state.js';
import { resolveConfig, type TrainerConfig } from './config.js';
import { runLlm } from './run.js';
import { type RolloutReport, reportOf, TrajectoryLog } from './trajectory-log.js';

/** Give `envClass` and what goes with it, or else `workflowClass`. */
export interface AgentTrainerOptions extends Partial<AgentSetup> {
  /** Built for each rollout, with `workflowArgs`. */
  workflowClass?: ClassOrFactory<Workflow<never>>;
  workflowArgs?: object;
  /** A nested object, an object with dotted keys, or a list of `key=value`. */
  config?: object | readonly string[];
  /** Each row is a task. Default: the rows of `data.trainFiles`. */
  trainDataset?: Iterable<object>;
  /** Scores the members. Default: the rows of `data.valFiles`, or else training rows. */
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

const maker = codeSchema<ClassOrFactory<unknown>>().optional();
const schema = z.strictObject({
  agentClass: maker,
  agentArgs: argsSchema,
  envClass: maker,
  envArgs: argsSchema,
  workflowClass: maker,
  workflowArgs: argsSchema,
  config: z.unknown().default({}),
  trainDataset: z.unknown().optional(),
  valDataset: z.unknown().optional(),
});
const trainSchema = runSchema.pick({ signal: true, onGeneration: true, loggers: true });
const evaluateSchema = z.strictObject({
  agent: llmAgentSchema.optional(),
  dataset: z.unknown().optional(),
  rows: count.optional(),
});

/** The config's arguments lie over those given to the constructor, key by key, in the latter's spelling. */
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
): { maker: ClassOrFactory<unknown>; args: object | undefined; code: RolloutGymOptions['code'] } {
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
    return { maker: workflowClass, args: workflowArgs, code: { workflowClass, workflowArgs } };
  }
  if (workflowArgs) throw new TypeError(`${OWNER}: workflowArgs needs workflowClass`);
  if (!envClass)
    throw new TypeError(`${OWNER}: give envClass, with agentClass unless ChatAgent will do, or give workflowClass`);
  return { maker: MultiTurnWorkflow, args: setup, code: { workflowClass: MultiTurnWorkflow, ...setup } };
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

/** `AgentTrainer`, apart from its table of algorithms. */
export class AgentTrainerBase {
  /** The settings, with their defaults, and without the password of `cluster.url` or an API key. Read only. */
  readonly config: TrainerConfig;
  private readonly algorithm: LlmAlgorithm;
  private readonly workflow: ReturnType<typeof workflowOf>;
  private readonly strategies: { tournament?: TournamentSelection; mutation?: Mutations };
  private readonly trainRows: () => Promise<readonly Row[]>;
  private readonly valRows: () => Promise<readonly Row[]>;
  // Hidden from `console.log`, which would show the password.
  readonly #cluster: TrainerConfig['cluster'];
  readonly #tracking: TrainerConfig['tracking'];
  private population: Promise<LlmAgent[]> | undefined;

  protected constructor(given: AgentTrainerOptions, algorithms: readonly LlmAlgorithm[]) {
    const options = parseOptions(OWNER, schema, given);
    const { config, algorithm } = resolveConfig(options.config, algorithms);
    const { cluster } = config;
    this.#cluster = cluster;
    this.#tracking = config.tracking;
    this.config = frozen({
      ...config,
      tracking: withoutApiKeys(config.tracking),
      ...(cluster && { cluster: { ...cluster, url: String(new Address(cluster.url)) } }),
    });
    this.algorithm = algorithm;
    this.workflow = workflowOf(options, config);
    const { enabled, tournament, mutation } = config.evolution;
    this.strategies = enabled
      ? { tournament: new TournamentSelection(tournament), mutation: new Mutations(mutation) }
      : {};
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
    const { loggers, ...hooks } = parseOptions(`${OWNER}.train`, trainSchema, options);
    const { training, evolution, validation, checkpoint, seed, workers, runDir, saveElite, elitePath } = this.config;
    const tracking = this.#tracking;
    const { trajectories } = tracking;
    const log = trajectories === undefined ? undefined : new TrajectoryLog(trajectories);
    const gym = await this.gym(await this.trainRows(), await this.valRows(), log?.observe);
    // Before the model loads, which may take minutes.
    if (this.#cluster) portable(OWNER, rootOf(OWNER, this.#cluster), this.workflow.code);
    const pop = await this.members();
    const settings = {
      ...{
        pop,
        seed,
        workers,
        device: this.config.device,
        cluster: this.#cluster,
        transcripts: log,
        runDir,
        saveElite,
        elitePath,
        ...tracking,
        ...training,
        ...hooks,
        ...this.strategies,
      },
      loggers: log ? [log, ...loggers] : loggers,
      evoSteps: evolution.evoSteps,
      evaluationInterval: validation.interval,
      evalRows: validation.rows,
      checkpointPath: checkpoint.path,
      checkpoint: checkpoint.steps,
      overwriteCheckpoints: checkpoint.overwrite,
      resume: checkpoint.resume,
    };
    return runLlm(
      OWNER,
      settings,
      pop.map(() => gym),
    );
  }

  /** Validates an agent, or by default the untrained one, on all of `dataset` or else of `valDataset`. */
  async evaluate(
    options: { agent?: LlmAgent<unknown>; dataset?: Iterable<object>; rows?: number } = {},
  ): Promise<Validation> {
    const { agent: given, dataset, rows = Infinity } = parseOptions(`${OWNER}.evaluate`, evaluateSchema, options);
    const rollouts: RolloutReport[] = [];
    const tasks = dataset === undefined ? await this.valRows() : rowsOf(`${OWNER}.evaluate: dataset`, dataset, []);
    const gym = await this.gym([], tasks, () => (finished) => {
      for (const rollout of finished) rollouts.push(reportOf(rollout));
    });
    const agent = given ?? (await this.members())[0];
    const course = await gym.open({
      model: agent.model,
      seed: this.config.seed ?? 0,
      evalRows: rows,
      maxReward: undefined,
      training: false,
    });
    const { fitness, metrics } = await evaluateOnGym(course, agent, this.config.device);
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
    const { maker, args, code } = this.workflow;
    const build = await builderOf(`${OWNER}: workflowClass`, maker, args);
    // One is built now, so that wrong arguments and modules are refused before the model loads.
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
      temperature = samples > 1 ? ((algorithm.temperature as number | undefined) ?? 1) : 0,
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
      validation: { samples, temperature, batchSize: valBatchSize },
    });
  }
}
