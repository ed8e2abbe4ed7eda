import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { loadTransitions } from '#src/data/load.js';
import { Box, Discrete } from '#src/env/spaces.js';
import { captureWarnings, ROOT, runNode, scratch } from '../support/helpers.js';
import { MINARI_DATA, plain, writeHdf5, writeMinari } from './support.js';

afterEach(() => vi.unstubAllEnvs());

const FLAT = {
  observations: { data: Float64Array.of(0, 1, 2, 3, 4, 5), shape: [3, 2], chunks: [2, 2], compression: 'gzip' },
  actions: BigInt64Array.of(1n, 0n, 1n),
  rewards: { data: Int16Array.of(-1, -2, -3), shape: [3, 1] },
  terminals: Uint8Array.of(0, 0, 1),
};
const flatFile = (arrays = FLAT) => writeHdf5(join(scratch(), 'data.h5'), arrays);

describe('HDF5', () => {
  it("is read in D4RL's layout", async () => {
    const path = await flatFile({ ...FLAT, 'infos/goal': Float32Array.of(1) });
    expect(plain(await loadTransitions(pathToFileURL(path)))).toEqual({
      size: 3,
      episodes: 1,
      observations: [0, 1, 2, 3, 4, 5],
      actions: [1, 0, 1],
      rewards: [-1, -2, -3],
      nextObservations: [2, 3, 4, 5, 4, 5],
      terminated: [0, 0, 1],
      truncated: [0, 0, 0],
    });
  });

  it("is read in d3rlpy 2's layout, with observations in parts", async () => {
    const episode = (index, terminated) => ({
      [`observations_${index}_0`]: Float32Array.of(index, index + 0.5),
      [`observations_${index}_1`]: Float32Array.of(7, 8),
      [`actions_${index}`]: Float32Array.of(1, 2),
      [`rewards_${index}`]: Float32Array.of(3, 4),
      [`terminated_${index}`]: { data: Uint8Array.of(terminated), shape: [] },
    });
    const num_episodes = { data: BigInt64Array.of(2n), shape: [] };
    expect(plain(await loadTransitions(await flatFile({ num_episodes, ...episode(0, 0), ...episode(1, 1) })))).toEqual({
      size: 3,
      episodes: 2,
      observations: [0, 7, 1, 7, 1.5, 8],
      actions: [1, 1, 2],
      rewards: [3, 3, 4],
      nextObservations: [0.5, 8, 1.5, 8, 1.5, 8],
      terminated: [0, 0, 1],
      truncated: [1, 0, 0],
    });
  });

  it.each([
    [{ rewards: Float32Array.of(0, Number.NaN, 0) }, /data\.h5: rewards, row 1: must be a finite/],
    [{ actions: Float32Array.of(0) }, 'actions has 1 rows, but rewards has 3'],
    [{ actions: { data: ['a', 'b', 'c'] } }, 'actions must hold numbers or booleans'],
  ])('is refused with the key: case %#', async (arrays, message) => {
    await expect(loadTransitions(await flatFile({ ...FLAT, ...arrays }))).rejects.toThrow(message);
  });

  it('is refused with its size when it would not fit in memory', async () => {
    const huge = { data: Float32Array.of(0), shape: [1], maxshape: [null], chunks: [1024], grownTo: [2e9] };
    const wide = { ...huge, shape: [1, 1], maxshape: [null, null], chunks: [32, 32], grownTo: [2e9, 1000] };
    const path = await flatFile({ observations: wide, actions: huge, rewards: huge, terminals: huge });
    await expect(loadTransitions(path)).rejects.toThrow('its 2000000000 transitions need 16020.0 GB of memory');
  });

  it('is refused quietly when damaged, and loads once it is mended', async () => {
    const path = await flatFile();
    // Each file in turn replaces the last at the same path, which a handle left open would hide.
    const script = `
      import { readFileSync, writeFileSync } from 'node:fs';
      import { loadTransitions } from '#src/data/load.js';
      const path = process.argv[1];
      const whole = readFileSync(path);
      const chunk = whole.indexOf(Buffer.of(0x78, 0x5e));
      const damaged = Buffer.from(whole).fill(255, chunk + 2, chunk + 12);
      for (const bytes of [damaged, whole.subarray(0, -20), whole.subarray(0, 30), 'a,b\\n1,2\\n3,4', '', whole]) {
        writeFileSync(path, bytes);
        console.log(await loadTransitions(path).then((data) => data.size, (error) => error.message));
      }`;
    const { stdout, stderr, status } = await runNode(['--input-type=module', '-e', script, path]);
    expect({ stderr, status }).toEqual({ stderr: '', status: 0 });
    const reasons = ['observations is damaged in rows 0 to 2', 'cut short', 'cut short', 'not an HDF5', 'not an HDF5'];
    expect(stdout.trim().split('\n')).toEqual([...reasons.map((reason) => expect.stringContaining(reason)), '3']);
  });
});

it('says what is wrong with a path', async () => {
  await expect(loadTransitions(join(scratch(), 'none.h5'))).rejects.toThrow('there is no such file or folder');
  await expect(loadTransitions('D4RL/door/human-v2')).rejects.toThrow('A Minari id goes in minariDatasetId');
  await expect(loadTransitions(scratch())).rejects.toThrow('the folder is not a Minari dataset');
});

describe('Minari', () => {
  it('is read from its folder, its data folder, its main file and its id', async () => {
    const store = scratch();
    vi.stubEnv('MINARI_DATASETS_PATH', store);
    const folder = await writeMinari(join(store, 'a/b-v1'));
    for (const source of [folder, `${folder}/data`, `${folder}/data/main_data.hdf5`, { minariDatasetId: 'a/b-v1' }]) {
      const data = await loadTransitions(source);
      expect(plain(data)).toEqual(MINARI_DATA);
      expect(`${data.observationSpace} ${data.actionSpace}`).toBe(
        'Box(-Infinity, Infinity, shape [1], float64) Discrete(2)',
      );
    }
  });

  it('has its store in the home folder by default', async () => {
    const home = scratch();
    for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
    vi.stubEnv('MINARI_DATASETS_PATH', undefined);
    await writeMinari(join(home, '.minari/datasets/b-v1'));
    expect((await loadTransitions({ minariDatasetId: 'b-v1' })).size).toBe(3);
    await expect(loadTransitions({ minariDatasetId: 'b-v2' })).rejects.toThrow('Set remote: true');
    await expect(loadTransitions({ minariDatasetId: '../b-v1' })).rejects.toThrow('must be a Minari id');
  });

  it.each([undefined, 1, 50])('is read whole when total_steps is %s', async (total_steps) => {
    const folder = await writeMinari(scratch(), { metadata: { total_steps } });
    expect(plain(await loadTransitions(folder))).toEqual(MINARI_DATA);
  });

  it('keeps masks that hold, and does without those that the actions ignore', async () => {
    const warnings = captureWarnings();
    const load = async (...mask) => {
      const arrays = { 'episode_1/infos/action_mask': { data: Int8Array.from(mask), shape: [2, 2] } };
      return plain(await loadTransitions(await writeMinari(scratch(), { arrays })));
    };
    const masks = { actionMasks: [1, 1, 1, 1, 0, 1], nextActionMasks: [1, 1, 1, 1, 1, 0] };
    expect(await load(0, 1, 1, 0)).toEqual({ ...MINARI_DATA, ...masks });
    expect(warnings).toEqual([]);
    expect(await load(1, 0, 1, 0)).toEqual(MINARI_DATA);
    expect(warnings).toEqual([expect.stringMatching(/masks .* are left out: episode_1\/actions, row 0/)]);
  });

  it.each([
    [{ arrays: { 'episode_1/rewards': undefined } }, 'the key "episode_1/rewards" is missing'],
    [{ arrays: { 'episode_0/observations': Float32Array.of(0, 1) } }, 'episode_0/observations has 2 rows, but must'],
    [{ arrays: { 'episode_0/observations': Float32Array.of(0, 1, Infinity) } }, 'episode_0/observations[1:], row 1'],
    [{ arrays: { 'episode_0/actions': Float32Array.of(0, 2) } }, 'episode_0/actions, row 1: must be a whole number'],
    [{ metadata: { total_episodes: 3 } }, 'episode_2 is missing'],
    [{ metadata: { total_episodes: 0 } }, 'it holds no transitions'],
    [{ metadata: { data_format: 'zarr' } }, 'data_format must be one of'],
    [{ metadata: { observation_space: '{"type": "Text"}' } }, 'observation_space in metadata.json: Finch has no Text'],
  ])('is refused with the key: case %#', async (changes, message) => {
    await expect(loadTransitions(await writeMinari(scratch(), changes))).rejects.toThrow(message);
  });

  it('is refused for an environment with other spaces', async () => {
    const env = { observationSpace: new Box({ low: 0, high: 1, shape: [1] }), actionSpace: new Discrete(3) };
    await expect(loadTransitions(await writeMinari(scratch()), { env })).rejects.toThrow(
      'The actionSpace of the dataset is Discrete(2), but that of the environment is Discrete(3)',
    );
  });

  it.each(['parquet', 'arrow'])('is refused when a %s file is foreign', async (data_format) => {
    const folder = await writeMinari(scratch(), { metadata: { data_format } });
    mkdirSync(join(folder, 'data/0'));
    writeFileSync(join(folder, `data/0/part-0.${data_format}`), 'observations,actions');
    await expect(loadTransitions(folder)).rejects.toThrow(`0/part-0.${data_format} is cut short, damaged or not`);
  });

  it('gives up on a Parquet file whose damage keeps the decoder busy', async () => {
    const folder = await writeMinari(scratch(), { metadata: { data_format: 'parquet' } });
    mkdirSync(join(folder, 'data/0'));
    // An episode written by Minari, with eight bytes changed at random.
    copyFileSync(join(ROOT, 'test/fixtures/datasets/endless.parquet'), join(folder, 'data/0/part-0.parquet'));
    const later = setTimeout;
    const spy = vi.spyOn(globalThis, 'setTimeout').mockImplementation((run, delay) => later(run, delay / 20));
    onTestFinished(() => spy.mockRestore());
    await expect(loadTransitions(folder)).rejects.toThrow('decoding it did not end in 21 s');
  });

  it('is refused when a file is missing or cut short', async () => {
    const folder = await writeMinari(scratch());
    const metadata = join(folder, 'data/metadata.json');
    rmSync(join(folder, 'data/main_data.hdf5'));
    await expect(loadTransitions(folder)).rejects.toThrow('main_data.hdf5 is missing');
    writeFileSync(metadata, readFileSync(metadata).subarray(0, 30));
    await expect(loadTransitions(folder)).rejects.toThrow('metadata.json is not JSON');
  });
});
