import type { Space } from '../env/spaces.js';

/**
 * Transitions laid flat, one per row, with each episode's rows together and in order. Dict and Tuple values are joined
 * as in an environment's flat batch, a Discrete value is its index, and actions are in the environment's units.
 */
export interface OfflineData {
  /** The number of transitions. */
  size: number;
  episodes: number;
  observations: Float32Array;
  actions: Float32Array;
  rewards: Float32Array;
  /** Where the source lacks the observation that follows a termination, the row's own stands in. */
  nextObservations: Float32Array;
  /** An episode's last row has either this or `truncated` set. No other row has. */
  terminated: Uint8Array;
  truncated: Uint8Array;
  /** Where the data has masks. */
  actionMasks?: Float32Array;
  nextActionMasks?: Float32Array;
  /** Where the data names its spaces. */
  observationSpace?: Space;
  actionSpace?: Space;
}

/** A list of rows, all rows in one flat array, or for a Dict space a record of those. */
export type DatasetColumn = ArrayLike<unknown> | { readonly [key: string]: DatasetColumn };

/** Steps in the order that they were played. One of `terminated`, `terminals`, `terminations` and `dones` is needed. */
export interface DatasetArrays {
  observations: DatasetColumn;
  actions: DatasetColumn;
  rewards: ArrayLike<unknown>;
  terminated?: ArrayLike<unknown>;
  terminals?: ArrayLike<unknown>;
  terminations?: ArrayLike<unknown>;
  /** Ends of either kind. Each counts as a termination unless another column says otherwise. */
  dones?: ArrayLike<unknown>;
  truncated?: ArrayLike<unknown>;
  timeouts?: ArrayLike<unknown>;
  truncations?: ArrayLike<unknown>;
  /** As in d3rlpy 1: where given, it alone says where episodes end. */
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

/** The spaces that a dataset names, or that it must fit. */
export type KnownSpaces = Pick<OfflineData, 'observationSpace' | 'actionSpace'>;
