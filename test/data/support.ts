import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as h5wasm from 'h5wasm/node';

/** A loaded dataset's counts and columns, as plain arrays. */
export function plain({ observationSpace: _, actionSpace: __, ...data }) {
  return Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, typeof value === 'number' ? value : [...value]]),
  );
}

/** Writes an HDF5 file. A key is a path in it, and a value is a typed array or the options of `create_dataset`. */
export async function writeHdf5(path, arrays) {
  await h5wasm.ready;
  mkdirSync(dirname(path), { recursive: true });
  const file = new h5wasm.File(path, 'w');
  for (const [key, value] of Object.entries(arrays)) {
    const names = key.split('/');
    const name = names.pop();
    const group = names.reduce((at, part) => (at.keys().includes(part) ? at.get(part) : at.create_group(part)), file);
    const { grownTo, ...options } = ArrayBuffer.isView(value) ? { data: value } : value;
    const dataset = group.create_dataset({ name, ...options });
    if (grownTo) dataset.resize(grownTo);
  }
  file.close();
  return path;
}

/** A Minari dataset of two episodes, with 2 steps and 1. An array or entry set to undefined is left out. */
export async function writeMinari(folder, { arrays = {}, metadata = {} } = {}) {
  const all = {
    'episode_0/observations': Float64Array.of(0, 1, 2),
    'episode_0/actions': BigInt64Array.of(1n, 0n),
    'episode_0/rewards': Float64Array.of(5, 6),
    'episode_0/terminations': Uint8Array.of(0, 1),
    'episode_0/truncations': Uint8Array.of(0, 1),
    'episode_1/observations': Float64Array.of(10, 11),
    'episode_1/actions': BigInt64Array.of(1n),
    'episode_1/rewards': Float64Array.of(7),
    'episode_1/terminations': Uint8Array.of(0),
    'episode_1/truncations': Uint8Array.of(0),
    ...arrays,
  };
  await writeHdf5(join(folder, 'data/main_data.hdf5'), Object.fromEntries(Object.entries(all).filter(([, v]) => v)));
  const described = {
    data_format: 'hdf5',
    total_episodes: 2,
    total_steps: 3,
    observation_space: '{"type": "Box", "dtype": "float64", "shape": [1], "low": [-Infinity], "high": [Infinity]}',
    action_space: '{"type": "Discrete", "dtype": "int64", "start": 0, "n": 2}',
    ...metadata,
  };
  writeFileSync(join(folder, 'data/metadata.json'), JSON.stringify(described));
  return folder;
}

/** What `writeMinari`'s dataset holds. */
export const MINARI_DATA = {
  size: 3,
  episodes: 2,
  observations: [0, 1, 10],
  actions: [1, 0, 1],
  rewards: [5, 6, 7],
  nextObservations: [1, 2, 11],
  terminated: [0, 1, 0],
  truncated: [0, 0, 1],
};
