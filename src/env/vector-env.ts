import type { ResolvedRef } from '../core/modules.js';
import { isRecord } from '../core/options.js';
import type { MaybePromise } from '../core/promise.js';
import type { Frame, Info } from './env.js';
import type { Space } from './spaces.js';

/** One row per sub-environment, laid flat. The arrays are reused by the next call: copy what you keep. */
export interface VectorBatch {
  /** What each row sees now. Where an episode just ended, that is the start of the next one. */
  readonly observations: Float32Array;
  /** The legal actions for `observations`: all ones where the environment gives no mask, empty for Box actions. */
  readonly actionMasks: Float32Array;
  readonly rewards: Float64Array;
  readonly terminated: Uint8Array;
  /** Never set together with `terminated`, which wins. */
  readonly truncated: Uint8Array;
  /** The true last observation, in rows whose episode just ended. */
  readonly finalObservations: Float32Array;
  readonly finalActionMasks: Float32Array;
  /** The return and length of each row's episode up to this step, so the totals where it just ended. */
  readonly episodeReturns: Float64Array;
  readonly episodeLengths: Float64Array;
  /** The `info` of each row's last step, or of its reset before any step. */
  readonly infos: readonly (Info | undefined)[];
}

/** All that another thread needs to build the same vectorised environment. */
export interface EnvRecipe {
  source: ResolvedRef;
  name: string;
  numEnvs: number;
  maxEpisodeSteps: number | undefined;
  frameStack?: number;
}

/** Copies of one environment, stepped together. `makeEnv` makes one. */
export interface VectorEnv {
  readonly name: string;
  readonly numEnvs: number;
  /** The spaces of one sub-environment. Those of a `ParallelEnv` are joined into Dicts, by agent. */
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly maxEpisodeSteps: number | undefined;
  /** Undefined unless it is a `ParallelEnv`. */
  readonly possibleAgents: readonly string[] | undefined;
  /** Starts an episode in every row. The seed also decides the seeds of all later episodes. */
  reset(options?: { seed?: number }): MaybePromise<VectorBatch>;
  /** Takes `numEnvs × actionSpace.size` numbers. Rows whose episode ends are reset at once. */
  step(actions: ArrayLike<number>): MaybePromise<VectorBatch>;
  close(): Promise<void>;

  /** @internal Where observations are stacked: how many, and the space of one. */
  readonly frames: { count: number; space: Space } | undefined;
  /** @internal Missing when only the calling thread can build the environment. */
  readonly recipe: EnvRecipe | undefined;
  /** @internal Builds a separate copy, by default with as many rows. Missing for a live environment, of which there is only one. */
  readonly duplicate: ((numEnvs?: number) => Promise<VectorEnv>) | undefined;
  /** @internal Draws the first row, if the environment can. */
  readonly render: (() => MaybePromise<Frame>) | undefined;
  /** @internal The latest batch while every row has an open episode. */
  readonly current: VectorBatch | undefined;
  /** @internal Called after each step, which waits for it. */
  onStep: ((batch: VectorBatch) => MaybePromise<void>) | undefined;
  /** @internal Starts one episode per seed, in the first rows. A row rests once its episode ends. */
  playOnce(seeds: readonly number[]): MaybePromise<VectorBatch>;
  /** @internal The open episodes as plain data, if the environment can give them. */
  suspend(): unknown;
  /** @internal Puts suspended episodes back, after a `reset`. Does nothing if they don't fit this environment. */
  restore(episodes: unknown): void;
}

export function isVectorEnv(value: unknown): value is VectorEnv {
  return isRecord(value) && typeof value.playOnce === 'function' && typeof value.numEnvs === 'number';
}
