import type { MaybePromise } from '../../core/promise.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { StopReason } from './stopping.js';

export interface RunInfo {
  /** The run's settings as plain data: `algo`, `envName`, `seed`, `maxSteps`, `initHp` and so on. */
  config: Record<string, unknown>;
  /** The steps at which the run stops, summed over the members. */
  totalSteps: number;
  /** The generations that a resumed run had already finished. */
  history: readonly GenerationRecord[];
}

export interface RunSummary {
  stopReason: StopReason | 'error';
  eliteFitness: number;
  steps: number;
}

/** Receives a run's records on the calling thread. The run waits for a promise that a method returns. */
export interface Logger {
  start?(run: RunInfo): MaybePromise<void>;
  /** Several times a second, with the steps so far, summed over the members. */
  progress?(steps: number): void;
  generation(record: GenerationRecord): MaybePromise<void>;
  end?(summary: RunSummary): MaybePromise<void>;
}
