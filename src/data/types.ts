import type { Transitions } from '../buffers/store.js';
import type { HasSpaces } from '../env/space-data.js';
import type { Space } from '../env/spaces.js';

/**
 * Transitions in flat arrays, one per row, with each episode's rows together and in order. Dict and Tuple values are joined
 * as in an environment's flat batch, and a Discrete value is its index. An episode's last row, and no other, has either
 * `terminated` or `truncated` set. Where the source lacks the observation after a termination, the row's own is used.
 */
export interface OfflineData extends Transitions {
  /** The number of transitions. */
  size: number;
  episodes: number;
  /** Present if the data names its spaces. */
  observationSpace?: Space;
  actionSpace?: Space;
}

/** A list of rows, all rows in one flat array, or for a Dict space a record of those. */
type DatasetColumn = ArrayLike<unknown> | { readonly [key: string]: DatasetColumn };

/** Steps in the order that they were played. One of `terminated`, `terminals`, `terminations` and `dones` is needed. */
export interface DatasetArrays {
  observations: DatasetColumn;
  actions: DatasetColumn;
  rewards: ArrayLike<unknown>;
  terminated?: ArrayLike<unknown>;
  terminals?: ArrayLike<unknown>;
  terminations?: ArrayLike<unknown>;
  /**
   * The ends of episodes, terminated or truncated. Each counts as a termination unless another column says otherwise.
   */
  dones?: ArrayLike<unknown>;
  truncated?: ArrayLike<unknown>;
  timeouts?: ArrayLike<unknown>;
  truncations?: ArrayLike<unknown>;
  /** d3rlpy 1's column. If given, it alone decides where episodes end. */
  episodeTerminals?: ArrayLike<unknown>;
  episode_terminals?: ArrayLike<unknown>;
  /** Default: the observation of the next row in the episode. */
  nextObservations?: DatasetColumn;
  next_observations?: DatasetColumn;
  actionMasks?: ArrayLike<unknown>;
  action_masks?: ArrayLike<unknown>;
  masks?: ArrayLike<unknown>;
  nextActionMasks?: ArrayLike<unknown>;
  next_action_masks?: ArrayLike<unknown>;
  observationSpace?: Space;
  actionSpace?: Space;
}

/** The path of an HDF5 file or a Minari folder, arrays, or the id of a Minari dataset. */
export type DatasetSource = string | URL | DatasetArrays | OfflineData | { minariDatasetId: string; remote?: boolean };

/**
 * The spaces that a dataset names, or that it must fit.
 * @internal
 */
export type KnownSpaces = Pick<OfflineData, 'observationSpace' | 'actionSpace'>;

/**
 * The options of `loadTransitions`, which every reader is given.
 * @internal
 */
export interface LoadContext {
  env?: HasSpaces;
  signal?: AbortSignal;
}

/** The file formats of a text dataset. */
export type RowFormat = 'json' | 'jsonl' | 'csv' | 'tsv' | 'parquet';
