import { mkdir, open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Group } from 'h5wasm/node';
import type { HasSpaces } from '../env/space-data.js';
import { type LeafSpace, maskSize, type Space } from '../env/spaces.js';
import { writeAtomically } from '../storage/files.js';
import { leafShape } from './columns.js';
import { callHdf5, withHdf5 } from './hdf5.js';
import { METADATA_FILE } from './minari.js';
import { HDF5_FILE, MASK_KEY } from './minari-episodes.js';
import { spaceToMinari } from './minari-spaces.js';
import { joinRows, type RecordedEpisode } from './recorded.js';

/** The Minari release whose format is written. Minari opens only datasets from releases that it knows. */
const MINARI_VERSION = '0.5.4';

interface DatasetDescription extends HasSpaces {
  id: string;
  algorithm: string;
  description: string;
}

const BOX_ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array, uint8: Uint8Array };

function toStoredType(space: LeafSpace, values: Float32Array) {
  if (space.kind === 'Box') return new BOX_ARRAYS[space.dtype](values);
  return space.kind === 'MultiBinary' ? new Int8Array(values) : BigInt64Array.from(values, BigInt);
}

function writeValues(group: Group, name: string, space: Space, rows: readonly Float32Array[], offset = 0): void {
  if (space.kind === 'Dict' || space.kind === 'Tuple') {
    const parts = group.create_group(name);
    let at = offset;
    for (const [key, part] of Object.entries(space.spaces)) {
      if (/^\.?$|\//.test(key)) throw new TypeError(`HDF5 can't store the Dict key "${key}"`);
      writeValues(parts, space.kind === 'Dict' ? key : `_index_${key}`, part, rows, at);
      at += part.size;
    }
    return;
  }
  group.create_dataset({
    name,
    data: toStoredType(space, joinRows(rows, offset, space.size)),
    shape: [rows.length, ...leafShape(space)],
  });
}

function writeEpisode(file: Group, index: number, episode: RecordedEpisode, spaces: HasSpaces): void {
  const { rewards, masks, terminated } = episode;
  const group = file.create_group(`episode_${index}`);
  for (const [name, value] of Object.entries({ id: index, seed: episode.seed, total_steps: rewards.length })) {
    group.create_attribute(name, BigInt64Array.of(BigInt(value)), []);
  }
  writeValues(group, 'observations', spaces.observationSpace, episode.observations);
  writeValues(group, 'actions', spaces.actionSpace, episode.actions);
  group.create_dataset({ name: 'rewards', data: Float64Array.from(rewards) });
  for (const [name, last] of Object.entries({ terminations: terminated, truncations: !terminated })) {
    group.create_dataset({ name, data: new Uint8Array(rewards.length).fill(Number(last), -1) });
  }
  const infos = group.create_group('infos');
  const width = maskSize(spaces.actionSpace);
  if (episode.masked) {
    infos.create_dataset({
      name: MASK_KEY,
      data: new Int8Array(joinRows(masks, 0, width)),
      shape: [masks.length, width],
    });
  }
}

/** Writes an HDF5 Minari dataset into an empty folder, an episode at a time. */
export async function writeMinari(
  folder: string,
  dataset: DatasetDescription,
  recorded: AsyncIterable<RecordedEpisode>,
): Promise<{ episodes: number; steps: number }> {
  const path = join(folder, 'data', HDF5_FILE);
  await mkdir(join(folder, 'data'));
  let [episodes, steps] = [0, 0];
  await withHdf5(path, 'x', async (file) => {
    for await (const episode of recorded) {
      callHdf5(`episode ${episodes} could not be written`, () => writeEpisode(file, episodes, episode, dataset));
      episodes++;
      steps += episode.rewards.length;
    }
  });
  const written = await open(path, 'r+');
  const [{ size }] = await Promise.all([written.stat(), written.sync()]).finally(() => written.close());
  const metadata = {
    dataset_id: dataset.id,
    total_episodes: episodes,
    total_steps: steps,
    data_format: 'hdf5',
    jpeg_encoding: false,
    observation_space: spaceToMinari(dataset.observationSpace),
    action_space: spaceToMinari(dataset.actionSpace),
    algorithm_name: dataset.algorithm,
    description: dataset.description,
    dataset_size: Number((size / 1e6).toFixed(1)),
    minari_version: MINARI_VERSION,
  };
  await writeAtomically(join(folder, 'data', METADATA_FILE), [JSON.stringify(metadata)]);
  return { episodes, steps };
}
