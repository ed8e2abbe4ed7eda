import type { Logger } from '../../src/tracking/logger.js';
import type { TrackerSettings } from '../../src/tracking/tracker-options.js';
import type { TrainingResult } from '../../src/training/run-state.js';
import type { OwnCode } from '../own-code.js';

/** What the command adds to a config. */
export interface Launch {
  /** The run folder. Without one, nothing is written, sent or printed. */
  folder: string | undefined;
  resume: boolean;
  signal: AbortSignal;
  logger: Logger;
  /** Stay on this thread, whatever the config says. */
  local?: boolean;
}

export interface Scoring extends OwnCode {
  /** In place of the run's environment or rows. */
  env?: string;
  episodes?: number;
  seed?: number;
}

/** A language model that is scored without generating has a mean and metrics alone. */
export interface Scores {
  mean: number;
  std?: number;
  returns?: number[];
  agentMeans?: Record<string, number>;
  metrics?: Record<string, number>;
}

/** A config that has been accepted, with its environments or rows open. */
export interface Recipe {
  /** The config as it is written out: complete, with absolute paths, and with no key or password. */
  document: Record<string, unknown>;
  /** The name of the elite in a run folder. */
  elite: string;
  /** Whether training starts by loading a language model, which may take minutes. */
  loadsModel: boolean;
  /** What `train` is to log, and where, when it has a folder. */
  tracking: TrackerSettings & { report?: string | boolean; trajectories?: string };
  train(launch: Launch): Promise<TrainingResult<unknown, unknown>>;
  /** Scores the agent at `path`. */
  evaluate(path: string, scoring: Scoring): Promise<Scores>;
  close(): Promise<void>;
}
