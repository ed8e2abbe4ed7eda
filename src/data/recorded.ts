// Recorded episodes, and the two places that they go: a dataset in memory, or a folder.
import { Service } from '../core/service.js';
import type { HasSpaces } from '../env/space-data.js';
import type { OfflineData } from './types.js';

/** One episode, as flat rows. There is one observation, and one mask, more than there are steps. */
export interface RecordedEpisode {
  seed: number;
  observations: Float32Array[];
  actions: Float32Array[];
  rewards: number[];
  masks: Float32Array[];
  /** Whether the environment gave a mask at any step. */
  masked: boolean;
  terminated: boolean;
}

export interface Recording {
  /** The dataset's folder. */
  path: string;
  episodes: number;
  steps: number;
}

/** Writes episodes as they are played. */
type WriteEpisodes = (
  about: HasSpaces & { algorithm: string; description: string },
  episodes: AsyncIterable<RecordedEpisode>,
) => Promise<Recording>;

/** Checks that a dataset can be written to a place, and returns the function that writes it. */
export const datasetWriter = new Service<
  (place: { path?: string; minariDatasetId?: string; overwrite: boolean }) => Promise<WriteEpisodes>
>('Writing a dataset to a folder');

/** Joins `width` values of each row, from `offset` on. */
export function joinRows(rows: readonly Float32Array[], offset = 0, width = rows[0].length): Float32Array {
  const values = new Float32Array(rows.length * width);
  for (const [i, row] of rows.entries()) values.set(row.subarray(offset, offset + width), i * width);
  return values;
}

export function transitionsOf(episodes: RecordedEpisode[], { observationSpace, actionSpace }: HasSpaces): OfflineData {
  const join = (rowsOf: (episode: RecordedEpisode) => Float32Array[]): Float32Array =>
    joinRows(episodes.flatMap(rowsOf));
  const endsOf = (terminated: boolean): Uint8Array =>
    Uint8Array.from(
      episodes.flatMap((each) => each.rewards.map(() => 0).fill(Number(each.terminated === terminated), -1)),
    );
  const rewards = Float32Array.from(episodes.flatMap((episode) => episode.rewards));
  return {
    ...{ size: rewards.length, episodes: episodes.length, observationSpace, actionSpace, rewards },
    observations: join(({ observations }) => observations.slice(0, -1)),
    nextObservations: join(({ observations }) => observations.slice(1)),
    actions: join(({ actions }) => actions),
    terminated: endsOf(true),
    truncated: endsOf(false),
    ...(episodes.some(({ masked }) => masked) && {
      actionMasks: join(({ masks }) => masks.slice(0, -1)),
      nextActionMasks: join(({ masks }) => masks.slice(1)),
    }),
  };
}
