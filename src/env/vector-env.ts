import type { ResolvedRef } from '../core/modules.js';
import { isRecord } from '../core/options.js';
import type { MaybePromise } from '../core/promise.js';
import type { Frame, Info } from './env.js';
import type { HasSpaces } from './space-data.js';
import type { Space } from './spaces.js';
import { placedAgentsOf } from './team.js';
import type { TurnEnv } from './turn-env.js';

/** Flat arrays with one row per sub-environment. The next call reuses the arrays: copy what you keep. */
export interface VectorBatch {
  /** What each row sees now. Where an episode just ended, that is the start of the next one. */
  readonly observations: Float32Array;
  /** The legal actions for `observations`: all ones where the environment gives no mask, empty for Box actions. */
  readonly actionMasks: Float32Array;
  readonly rewards: Float64Array;
  readonly terminated: Uint8Array;
  /** 1 where the episode was cut off. If it also terminated, only `terminated` is set. */
  readonly truncated: Uint8Array;
  /** The true last observation, in rows whose episode just ended. */
  readonly finalObservations: Float32Array;
  readonly finalActionMasks: Float32Array;
  /** The return and length of each row's episode up to this step. Where an episode just ended, these are its totals. */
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
  /** Whether the user's options are the field `options` of those in `source`, as for the Python bridge. */
  nestsOptions?: boolean;
}

/** Copies of one environment, stepped together. `makeEnv` makes one. */
export interface VectorEnv {
  readonly name: string;
  readonly numEnvs: number;
  /** The spaces of one sub-environment. Those of a `ParallelEnv` are joined into Dicts, by agent. */
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly maxEpisodeSteps: number | undefined;
  /** The ids of a `ParallelEnv`'s agents. Undefined for any other environment. */
  readonly possibleAgents: readonly string[] | undefined;
  /** The number of a `TurnEnv`'s players. Each step is then one move, and `infos` have `player` and `rewards`. */
  readonly players?: number;
  /** Starts an episode in every row. The seed also decides the seeds of all later episodes. */
  reset(options?: { seed?: number }): MaybePromise<VectorBatch>;
  /** Takes `numEnvs × actionSpace.size` numbers. Rows whose episode ends are reset at once. */
  step(actions: ArrayLike<number>): MaybePromise<VectorBatch>;
  close(): Promise<void>;

  /** @internal If observations are stacked: the number of frames, and the space of one frame. */
  readonly frames: { count: number; space: Space } | undefined;
  /** @internal The options that the user gave. */
  readonly options?: unknown;
  /** @internal How a worker builds this environment. Undefined if only the calling thread can build it. */
  readonly recipe: EnvRecipe | undefined;
  /**
   * @internal Builds a separate copy, by default with the same rows and options. Undefined if the user passed an
   * environment object, which can't be copied.
   */
  readonly duplicate: ((numEnvs?: number, options?: unknown) => Promise<VectorEnv>) | undefined;
  /** @internal Each row as a game of turns, if it is a `TurnEnv` or a `ParallelEnv` whose agents have the same spaces. */
  games?(): TurnEnv[] | undefined;
  /** @internal Renders the first row. Undefined if the environment can't render. */
  readonly render: (() => MaybePromise<Frame>) | undefined;
  /** @internal The latest batch, or undefined unless every row has an open episode. */
  readonly current: VectorBatch | undefined;
  /** @internal Called after each step. The step waits for the promise that it may return. */
  onStep: ((batch: VectorBatch) => MaybePromise<void>) | undefined;
  /** @internal Starts one episode per seed, in the first rows. A row is not reset or stepped once its episode ends. */
  playOnce(seeds: readonly number[]): MaybePromise<VectorBatch>;
  /** @internal The open episodes as plain data, if the environment can give them. */
  suspend(): unknown;
  /** @internal Puts suspended episodes back, after a `reset`. Does nothing if they don't fit this environment. */
  restore(episodes: unknown): void;
}

export function isVectorEnv(value: unknown): value is VectorEnv {
  return isRecord(value) && typeof value.playOnce === 'function' && typeof value.numEnvs === 'number';
}

/** @internal Throws if a function for one learner in its own environment is given a game that needs opponents. */
export function assertNeedsNoOpponents(owner: string, env: VectorEnv, agent: HasSpaces, instead: string): void {
  if (env.players !== undefined) throw new TypeError(`${owner}: ${env.name} is a TurnEnv. Use ${instead}`);
  if (env.possibleAgents && !placedAgentsOf(agent))
    throw new TypeError(
      `${owner}: ${env.name} has several agents. If they are rivals, use ${instead}. For a team, use MADDPG, MATD3 or IPPO`,
    );
}
