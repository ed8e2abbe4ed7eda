import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseOptions, z } from '../core/options.js';
import { messageOf } from '../core/text.js';
import { warn } from '../core/warn.js';
import { assertSameSpaces } from '../env/space-data.js';
import type { Space } from '../env/spaces.js';
import { readRegularFile } from '../storage/files.js';
import { TransitionBuilder } from './builder.js';
import { assertRows, type Field, fieldOf, sliceField, widthOf } from './columns.js';
import { HDF5_FILE, type StoredEpisode, visitHdf5Episodes, visitTableEpisodes } from './minari-episodes.js';
import { type ImageDecoder, imageDecoderFor } from './minari-images.js';
import { type MinariSpace, parsePythonJson, spaceFromMinari } from './minari-spaces.js';
import type { StepTable } from './step-table.js';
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
  const file = await readRegularFile('the metadata', join(folder, METADATA_FILE));
  const { decodeUnicode } = await import('../storage/unicode.js');
  let metadata: unknown;
  try {
    metadata = parsePythonJson(decodeUnicode(file));
  } catch (cause) {
    throw new TypeError(`${METADATA_FILE} is not JSON (${messageOf(cause)})`, { cause });
  }
  return parseOptions(METADATA_FILE, metadataSchema, metadata);
}

/** Subtracts each discrete space's `start` from its values, so that they count from 0. */
function toZeroBased(field: Field, starts: readonly number[] = []): Field {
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

function episodeTable(
  episode: StoredEpisode,
  spaces: KnownSpaces,
  decodeImages: ImageDecoder,
  storedObservation?: MinariSpace,
  storedAction?: MinariSpace,
): StepTable {
  const field = (key: Parameters<StoredEpisode['get']>[0], space?: Space): Field =>
    fieldOf(`${episode.name}/${key}`, decodeImages(episode.get(key), space), space);
  const rewards = field('rewards');
  const [{ name, rows }] = rewards;
  const reason = `must have one more than the ${rows} of ${name}`;
  const observations = toZeroBased(field('observations', spaces.observationSpace), storedObservation?.starts);
  assertRows(observations, rows + 1, reason);
  const masks = episode.masks && fieldOf(`${episode.name}/action_mask`, episode.masks);
  if (masks) assertRows(masks, rows + 1, reason);
  // The shifted column counts its rows from the second observation, so its name in errors ends in [1:].
  const fromSecondRow = (whole: Field): Field =>
    sliceField(whole, 1, rows).map((column) => ({ ...column, name: `${column.name}[1:]` }));
  return {
    rewards,
    observations: sliceField(observations, 0, rows),
    nextObservations: fromSecondRow(observations),
    actions: toZeroBased(field('actions', spaces.actionSpace), storedAction?.starts),
    terminated: field('terminations'),
    truncated: field('truncations'),
    actionMasks: masks && sliceField(masks, 0, rows),
    nextActionMasks: masks && fromSecondRow(masks),
  };
}

/** Reads the dataset whose metadata is in `folder`. */
export async function readMinari(folder: string, context: LoadContext): Promise<OfflineData> {
  const metadata = await readMetadata(folder);
  const [storedObservation, storedAction] = (['observation_space', 'action_space'] as const).map((key) => {
    const text = metadata[key];
    return text === undefined ? undefined : spaceFromMinari(key, text);
  });
  const declared = storedObservation &&
    storedAction && { observationSpace: storedObservation.space, actionSpace: storedAction.space };
  if (declared && context.env) assertSameSpaces('the dataset', declared, 'the environment', context.env);
  const { data_format: format, total_episodes: count } = metadata;
  if (format === 'hdf5' && !existsSync(join(folder, HDF5_FILE))) throw new Error(`${HDF5_FILE} is missing`);
  let hasMasks = false;
  const read = async (withMasks: boolean): Promise<OfflineData> => {
    const builder = new TransitionBuilder(context, declared, metadata.total_steps);
    const { observationSpace, actionSpace } = builder.spaces;
    const known = [observationSpace ?? [], actionSpace ?? []].flat();
    const decodeImages = await imageDecoderFor(metadata.jpeg_encoding === false ? [] : known);
    const visit = (episode: StoredEpisode): Promise<void> => {
      hasMasks ||= episode.masks !== undefined;
      const used = withMasks ? episode : { ...episode, masks: undefined };
      return builder.add(episodeTable(used, builder.spaces, decodeImages, storedObservation, storedAction));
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
    // Infos are free-form, and a mask there may be only a hint, as in Taxi. If the rest is valid, load it without
    // masks.
    const data = await read(false);
    warn(`the action masks of ${folder} are left out: ${messageOf(error)}`);
    return data;
  }
}
