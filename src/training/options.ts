import type { Agent } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { type Member, populationOf, populationSchema } from '../agent/member/member.js';
import { type ClusterOptions, clusterSchema } from '../cluster/address.js';
import { codeSchema, type ModuleRef } from '../core/modules.js';
import { callback, count, hasMethod, matching, pathSchema, seedSchema, signalSchema, z } from '../core/options.js';
import type { MaybePromise } from '../core/promise.js';
import { type Device, deviceSchema } from '../engine/index.js';
import type { EnvLike } from '../env/build-env.js';
import type { GenerationRecord, MutationStrategy, SelectionStrategy } from '../evolution/strategy.js';
import type { Logger } from '../tracking/logger.js';
import { type TrackerOptions, trackerShape } from '../tracking/tracker-options.js';
import type { Episode } from './evaluate.js';

/** A finished generation, with copies of its agents. */
export interface GenerationEvent<Hp = Hyperparameters, A = Agent<Hp>> extends GenerationRecord {
  readonly fitnesses: number[];
  readonly population: A[];
  readonly elite: A;
}

export type FitnessFunction = (episodes: Episode[]) => MaybePromise<number>;

/** What all training functions take. Step counts are per member. */
export interface RunOptions<Hp, A> extends TrackerOptions {
  /** Left as it is: training works on copies. */
  pop: readonly A[];
  /** With neither this nor `mutation`, members train side by side. With one, the other takes its defaults. */
  tournament?: SelectionStrategy<NoInfer<Hp>, NoInfer<A>>;
  mutation?: MutationStrategy<NoInfer<Hp>, NoInfer<A>>;
  /** Stop once the elite's fitness reaches this. */
  target?: number;
  /** Default: the population's. */
  seed?: number;
  /** Worker threads. Default: one per core, and never more than members. 0 trains on the calling thread. */
  workers?: number;
  /** Trains on the machines that run `finch worker`, in place of `workers`. */
  cluster?: ClusterOptions;
  /** Where members learn, and where language models also generate. Default `'cpu'`. */
  device?: Device;

  /** Write the elite whenever it changes. Default: whether `elitePath` is given. */
  saveElite?: boolean;
  elitePath?: string | URL;
  /** A folder for the settings, the checkpoints and, where they are asked for, the metrics and the elite. */
  runDir?: string | URL;
  /** A folder for checkpoints. */
  checkpointPath?: string | URL;
  /** Keep only the latest checkpoint, and replace another run's. Default false. */
  overwriteCheckpoints?: boolean;
  /** A checkpoint file, or its folder, or a run folder. Its members replace those of `pop`. */
  resume?: string | URL;
  /** Stops the run, which then resolves with its last finished generation. */
  signal?: AbortSignal;

  /** Print progress on standard error. Default true. */
  verbose?: boolean;
  /** A file for the metrics, or true for `metrics.csv` in `runDir`. */
  logCsv?: string | URL | boolean;
  /** An HTML file that shows the run and is kept fresh, or true for `report.html` in `runDir`. Default false. */
  report?: string | URL | boolean;
  loggers?: readonly Logger[];
  onGeneration?(event: GenerationEvent<NoInfer<Hp>, NoInfer<A>>): unknown;
  /** Recorded, and the defaults for the hyperparameters that `hp` left unset. */
  initHp?: Record<string, unknown>;
  /** Recorded. */
  mutP?: Record<string, unknown>;
}

/** What the functions that train in an environment take. */
export interface TrainingOptions<Hp = Hyperparameters> extends RunOptions<Hp, Agent<Hp>> {
  /** Default 1,000,000. */
  maxSteps?: number;
  /** The length of a generation. Default 10,000. */
  evoSteps?: number;
  /** Says that images are [H, W, C], and not [C, H, W]. Default: false, or what the members were told before. */
  swapChannels?: boolean;
  /** Scores members, in place of copies of `env`. */
  evalEnv?: EnvLike;
  /** Members play `evalLoop × numEnvs` episodes. Default: enough for 8. */
  evalLoop?: number;
  /** Cuts evaluation episodes off at this length. Default: whole episodes. */
  evalSteps?: number;
  /** A score from the evaluation episodes, higher being better. Default: their mean return. */
  fitness?: FitnessFunction | ModuleRef;

  /** Steps between checkpoints. Default: every generation, keeping only the latest. */
  checkpoint?: number;
  /** Labels for logs. Default: the names of the environment and the algorithm. */
  envName?: string;
  algo?: string;
}

function withMethod<T>(method: string, example: string): z.ZodType<T, T> {
  return matching<T>(`an object with a ${method}() method, such as ${example}`, (value) => hasMethod(value, method));
}

const record = z.record(z.string(), z.unknown());
const optionalFile = z.union([z.boolean(), pathSchema], { error: 'must be a path, true or false' }).default(false);

export const runSchema = z.strictObject({
  pop: populationSchema,
  tournament: withMethod<SelectionStrategy<Hyperparameters, Member>>('select', 'new TournamentSelection()').optional(),
  mutation: withMethod<MutationStrategy<Hyperparameters, Member>>('mutate', 'new Mutations()').optional(),
  target: z.number().optional(),
  seed: seedSchema.optional(),
  workers: z.int().min(0).optional(),
  device: deviceSchema,
  saveElite: z.boolean().optional(),
  elitePath: pathSchema.optional(),
  runDir: pathSchema.optional(),
  checkpointPath: pathSchema.optional(),
  overwriteCheckpoints: z.boolean().default(false),
  resume: pathSchema.optional(),
  signal: signalSchema.optional(),
  verbose: z.boolean().default(true),
  logCsv: optionalFile,
  report: optionalFile,
  loggers: z.array(withMethod<Logger>('generation', '{ generation(record) {} }')).default([]),
  onGeneration: callback<(event: GenerationEvent<Hyperparameters, Member>) => unknown>().optional(),
  initHp: record.optional(),
  mutP: record.optional(),
  cluster: clusterSchema.optional(),
  ...trackerShape,
});

/** @internal */
export const STEPS = { maxSteps: 1_000_000, evoSteps: 10_000 };

export const trainingSchema = runSchema.extend({
  pop: populationOf<Agent>(),
  env: matching<EnvLike>('an environment', (value) => value !== undefined),
  maxSteps: count.default(STEPS.maxSteps),
  evoSteps: count.default(STEPS.evoSteps),
  evalEnv: z.custom<EnvLike>().optional(),
  evalLoop: count.max(100_000).optional(),
  evalSteps: count.optional(),
  fitness: codeSchema<FitnessFunction>().optional(),
  checkpoint: count.optional(),
  envName: z.string().min(1).optional(),
  algo: z.string().min(1).optional(),
  swapChannels: z.boolean().optional(),
});

export type RunSettings = z.output<typeof runSchema> & { checkpoint?: number; trajectories?: string };
export type Settings = z.output<typeof trainingSchema>;
