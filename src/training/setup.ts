// What differs between kinds of run, and what a platform provides for any run.
import type { Member } from '../agent/member/member.js';
import type { Store } from '../buffers/store.js';
import type { ClusterSettings } from '../cluster/address.js';
import type { NotPortable } from '../core/not-portable.js';
import { Service } from '../core/service.js';
import type { Executor } from '../executors/executor.js';
import type { Control } from './jobs/control.js';
import type { Dispatcher, JobHooks } from './jobs/dispatcher.js';
import type { Job, JobResult, WorkerContext, WorkerRecipe } from './jobs/job.js';
import type { Curriculum, DataSource, RecordingSource, RunOutputs, Scorer } from './loop/contracts.js';
import type { RunState } from './loop/run-state.js';
import type { Schedule } from './loop/schedule.js';
import type { RunSpec } from './spec/spec.js';

/** One kind of run, as far as it can be set up before its first state is known. */
export interface RunSetup {
  /** The name of the environment or the model, for logs. */
  envName: string;
  /** The members that a new run starts with. */
  members: readonly Member[];
  /** The replay buffer or dataset that the members share. */
  store?: Store;
  /** Whether members learn from each other's experience, at the rate of one agent that gathered it all. */
  shares?: boolean;
  /** Completes a new run's first state, or checks a resumed one against the spec, and loads the rest. */
  prepare(run: RunState): Promise<PreparedRun>;
}

export interface PreparedRun {
  schedule: Schedule;
  source: DataSource;
  scorer: Scorer;
  curriculum?: Curriculum;
  /** The settings that loggers are told for this kind of run alone. */
  config: Record<string, unknown>;
  /** How many worker threads to use where the spec does not say. Default: one per core. */
  defaultWorkers?: number;
  recipe(): Promise<WorkerRecipe | NotPortable>;
  /** Builds the context for jobs on the calling thread. */
  openContext(control: Control, envOptions: unknown): Promise<WorkerContext>;
  hooks?: JobHooks;
  recordingSource(jobs: Dispatcher): RecordingSource;
  /** Called once nothing is left to refuse, so only this may change what the user gave. */
  start?(): void;
  /** Called after a run that started. It must call `closeJobs`, which stops the workers. */
  close(closeJobs: () => Promise<void>): Promise<void>;
}

/** The storage, terminal, threads and network that a run is handed. */
export interface RunHost {
  /** The number of worker threads where the spec does not say, if the platform fixes it. */
  readonly defaultWorkers?: number;
  /** Throws if this run must not start on this thread. */
  assertCanTrain(spec: RunSpec): void;
  /** Throws unless a cluster's workers can load all the code and the model of a recipe. */
  assertPortable(owner: string, cluster: ClusterSettings, recipe: WorkerRecipe): Promise<unknown>;
  /** Reads a run, and refuses it unless it has members like those of `pop`, and as many, and a buffer like `store`. */
  readCheckpoint(path: string, pop: readonly Member[], store: Store | undefined): Promise<RunState>;
  /** Refuses outputs that can't work, and writes nothing yet. */
  openOutputs(spec: RunSpec, run: RunState, envName: string): Promise<RunOutputs>;
  openThreads(threads: number, recipe: WorkerRecipe, control: Control): Promise<Executor<Job, JobResult>>;
  openCluster(spec: RunSpec, recipe: WorkerRecipe, control: Control): Promise<Executor<Job, JobResult>>;
}

export const runHost = new Service<RunHost>('Training');
