import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseOptions, z } from '../core/options.js';
import { messageOf } from '../core/text.js';
import { warn } from '../core/warn.js';
import { assertSameSpaces } from '../env/space-data.js';
import { leavesOf, type Space } from '../env/spaces.js';
import { readWhole } from '../storage/files.js';
import { type Table, TransitionBuilder } from './builder.js';
import { assertRows, type Field, fieldOf, sliceField, widthOf } from './columns.js';
import { MAIN_FILE, type StoredEpisode, visitHdf5Episodes, visitTableEpisodes } from './minari-episodes.js';
import { type MinariSpace, parsePythonJson, spaceFromMinari } from './minari-spaces.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

export const METADATA_FILE = 'metadata.json';

const metadataSchema = z.object({
  data_format: z.enum(['hdf5', 'parquet', 'arrow']).default('hdf5'),
  total_episodes: z.int().min(0),
  total_steps: z.int().min(0).optional(),
  observation_space: z.string().optional(),
  action_space: z.string().optional(),
  jpeg_encoding: z.boolean().optional(),
});

/** The folder that holds a dataset's metadata and episodes, given that folder or the dataset's own. */
export function dataFolderOf(folder: string): string | undefined {
  return [join(folder, 'data'), folder].find((candidate) => existsSync(join(candidate, METADATA_FILE)));
}

async function readMetadata(folder: string): Promise<z.output<typeof metadataSchema>> {
  const file = await readWhole('the metadata', join(folder, METADATA_FILE));
  const { decodeUnicode } = await import('../storage/unicode.js');
  let metadata: unknown;
  try {
    metadata = parsePythonJson(decodeUnicode(file));
  } catch (cause) {
    throw new TypeError(`${METADATA_FILE} is not JSON (${messageOf(cause)})`, { cause });
  }
  return parseOptions(METADATA_FILE, metadataSchema, metadata);
}

/** Minari's rule for what it stores as JPEG. */
function hasImages(space: Space): boolean {
  return leavesOf(space).some(
    (leaf) =>
      leaf.kind === 'Box' &&
      leaf.dtype === 'uint8' &&
      [2, 3].includes(leaf.shape.length) &&
      Math.min(leaf.shape[0], leaf.shape[1]) >= 32 &&
      leaf.low.every((low, i) => low === 0 && leaf.high[i] === 255),
  );
}

/** Turns choices that count from their space's `start` into indices. */
function fromZero(field: Field, starts: readonly number[] = []): Field {
  if (starts.every((start) => start === 0)) return field;
  let offset = 0;
  return field.map((column) => {
    const own = starts.slice(offset, offset + widthOf([column]));
    offset += own.length;
    if (own.every((start) => start === 0)) return column;
    const shift = (value: unknown, i: number): number => Number(value ?? Number.NaN) - own[i % own.length];
    return { ...column, read: (start, end) => Array.from(column.read(start, end), shift) };
  });
}

function tableOf(episode: StoredEpisode, spaces: KnownSpaces, observed?: MinariSpace, acted?: MinariSpace): Table {
  const field = (key: Parameters<StoredEpisode['get']>[0], space?: Space): Field =>
    fieldOf(`${episode.name}/${key}`, episode.get(key), space);
  const rewards = field('rewards');
  const [{ name, rows }] = rewards;
  const reason = `must have one more than the ${rows} of ${name}`;
  const observations = fromZero(field('observations', spaces.observationSpace), observed?.starts);
  assertRows(observations, rows + 1, reason);
  const masks = episode.masks && fieldOf(`${episode.name}/action_mask`, episode.masks);
  if (masks) assertRows(masks, rows + 1, reason);
  // Its rows are numbered from the second observation, so an error there must not pass for one in the first column.
  const following = (of: Field): Field =>
    sliceField(of, 1, rows).map((column) => ({ ...column, name: `${column.name}[1:]` }));
  return {
    rewards,
    observations: sliceField(observations, 0, rows),
    nextObservations: following(observations),
    actions: fromZero(field('actions', spaces.actionSpace), acted?.starts),
    terminated: field('terminations'),
    truncated: field('truncations'),
    actionMasks: masks && sliceField(masks, 0, rows),
    nextActionMasks: masks && following(masks),
  };
}

/** Reads the dataset whose metadata is in `folder`. */
export async function readMinari(folder: string, context: LoadContext): Promise<OfflineData> {
  const metadata = await readMetadata(folder);
  const [observed, acted] = (['observation_space', 'action_space'] as const).map((key) => {
    const text = metadata[key];
    const described = text === undefined ? undefined : spaceFromMinari(key, text);
    if (described && metadata.jpeg_encoding && hasImages(described.space)) {
      throw new TypeError('its images are stored as JPEG, which Finch does not read. Save it with jpeg_encoding=False');
    }
    return described;
  });
  const named = observed && acted && { observationSpace: observed.space, actionSpace: acted.space };
  if (named && context.env) assertSameSpaces('the dataset', named, 'the environment', context.env);
  const { data_format: format, total_episodes: count } = metadata;
  if (format === 'hdf5' && !existsSync(join(folder, MAIN_FILE))) throw new Error(`${MAIN_FILE} is missing`);
  let hasMasks = false;
  const read = async (withMasks: boolean): Promise<OfflineData> => {
    const builder = new TransitionBuilder(context, named, metadata.total_steps);
    const visit = (episode: StoredEpisode): Promise<void> => {
      hasMasks ||= episode.masks !== undefined;
      const used = withMasks ? episode : { ...episode, masks: undefined };
      return builder.add(tableOf(used, builder.spaces, observed, acted));
    };
    await (format === 'hdf5'
      ? visitHdf5Episodes(folder, count, visit)
      : visitTableEpisodes(folder, format, count, visit, context.signal));
    return builder.finish();
  };
  try {
    return await read(true);
  } catch (error) {
    if (!hasMasks) throw error;
    // Infos are free-form, and a mask there may be mere advice, as in Taxi. If all else is sound, do without it.
    const data = await read(false);
    warn(`the action masks of ${folder} are left out: ${messageOf(error)}`);
    return data;
  }
}
