import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Box, createPopulation, Dict, Discrete, MultiBinary, MultiDiscrete, makeEnv, PPO, Tuple } from 'finch-rl';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { recordDataset } from '#src/agent/collecting/record-dataset.js';
import { loadTransitions } from '#src/data/load.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { plain } from '../data/support.js';
import { ROOT, scratch } from '../support/helpers.js';
import { probe } from '../support/probes.js';

const SHARED = join(ROOT, '../shared/data');
const script = fileURLToPath(new URL('python/datasets_reference.py', import.meta.url));

function askMinari(store, ...args) {
  const env = { ...process.env, MINARI_DATASETS_PATH: store };
  return JSON.parse(execFileSync(pythonEnv('test'), [script, ...args], { env, maxBuffer: 2 ** 28 }));
}

it('the door dataset equals what Minari reads', async () => {
  const [{ data: expected }] = askMinari(join(SHARED, 'minari'), 'read', 'D4RL/door/human-v2');
  const data = await loadTransitions(join(SHARED, 'minari/D4RL/door/human-v2'));
  expect(data).toMatchObject({ episodes: 25, size: 6729 });
  expect(plain(data)).toEqual(expected);
  expect(`${data.actionSpace}`).toBe('Box(-1, 1, shape [28], float32)');
});

describe("d3rlpy's files", () => {
  /** Loads a file, and checks each row against the equations of its task. */
  async function replay(file, id, stateOf, stepOf) {
    const data = await loadTransitions(join(SHARED, file), { env: await makeEnv(id) });
    const width = data.observations.length / data.size;
    const worst = { observation: 0, reward: 0, terminated: 0 };
    for (let row = 0; row < data.size; row++) {
      const state = stateOf(data.observations.subarray(row * width, (row + 1) * width));
      const { observation, reward, terminated } = stepOf(state, data.actions[row]);
      worst.reward = Math.max(worst.reward, Math.abs(reward - data.rewards[row]));
      worst.terminated = Math.max(worst.terminated, Math.abs(terminated - data.terminated[row]));
      // The files lack the observation that follows a termination.
      for (let i = 0; i < width && !terminated; i++) {
        const error = Math.abs(observation[i] - data.nextObservations[row * width + i]);
        worst.observation = Math.max(worst.observation, error);
      }
    }
    expect(worst.terminated).toBe(0);
    expect(worst.observation).toBeLessThan(1e-5);
    expect(worst.reward).toBeLessThan(1e-5);
    return data;
  }

  it('follow the dynamics of CartPole, and terminate only where the pole falls', async () => {
    const data = await replay('cartpole_v1.1.0.h5', 'CartPole-v1', Array.from, ([x, speed, angle, spin], action) => {
      const push = ((action ? 10 : -10) + 0.05 * spin ** 2 * Math.sin(angle)) / 1.1;
      const turn = (9.8 * Math.sin(angle) - Math.cos(angle) * push) / (0.5 * (4 / 3 - Math.cos(angle) ** 2 / 11));
      const rates = [speed, push - (0.05 * turn * Math.cos(angle)) / 1.1, spin, turn];
      const observation = [x, speed, angle, spin].map((value, i) => value + 0.02 * rates[i]);
      const terminated = Math.abs(observation[0]) > 2.4 || Math.abs(observation[2]) > Math.PI / 15;
      return { observation, reward: 1, terminated };
    });
    // 134 episodes are cut off, and lose their last row.
    expect(data).toMatchObject({ episodes: 1582, size: 99_866 - 134 });
  });

  it('follow the dynamics of Pendulum', async () => {
    const stateOf = ([cos, sin, spin]) => [Math.atan2(sin, cos), spin];
    const data = await replay('pendulum_v1.1.0.h5', 'Pendulum-v1', stateOf, ([angle, spin], torque) => {
      const next = spin + 0.05 * (15 * Math.sin(angle) + 3 * torque);
      // The file is from Pendulum-v0, which limits the speed after it moves the angle. Version 1 does so before.
      const turned = angle + 0.05 * next;
      const observation = [Math.cos(turned), Math.sin(turned), Math.max(-8, Math.min(8, next))];
      return { observation, reward: -(angle ** 2 + 0.1 * spin ** 2 + 0.001 * torque ** 2), terminated: false };
    });
    expect(data).toMatchObject({ episodes: 500, size: 500 * 198 });
  });
});

describe('files that Python has just written', () => {
  const folder = mkdtempSync(join(tmpdir(), 'finch-datasets-'));
  let expected = {};
  beforeAll(() => {
    expected = askMinari(folder, 'write', folder);
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  describe.each(['hdf5', 'parquet', 'arrow'])('with Minari, in %s', (format) => {
    it.each(['box', 'nested', 'long', 'discrete', 'image'])('load equal: %s', async (name) => {
      const id = `${format}/${name}-v0`;
      expect(plain(await loadTransitions(join(folder, id)))).toEqual(expected[id]);
    });

    it.each(['image', 'camera', 'still'])('load equal from JPEG: %s', async (name) => {
      const id = `${format}/${name}-v1`;
      expect(plain(await loadTransitions(join(folder, id)))).toEqual(expected[id]);
    });

    it.each(['image-v0', 'image-v1'])('load equal without jpeg_encoding: %s', async (name) => {
      const [id, copy] = [`${format}/${name}`, scratch()];
      cpSync(join(folder, id), copy, { recursive: true });
      const path = join(copy, 'data/metadata.json');
      writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), jpeg_encoding: undefined }));
      expect(plain(await loadTransitions(copy))).toEqual(expected[id]);
    });
  });

  it('a damaged JPEG image is named', async () => {
    const copy = scratch();
    cpSync(join(folder, 'hdf5/image-v1'), copy, { recursive: true });
    const path = join(copy, 'data/main_data.hdf5');
    const bytes = readFileSync(path);
    const start = bytes.indexOf('JFIF');
    writeFileSync(path, bytes.fill(0, start, start + 300));
    await expect(loadTransitions(copy)).rejects.toThrow(/observations, row \d: the JPEG image is cut short or damaged/);
  });

  it.each(['plain', 'gzip', 'big-endian'])('load equal: h5py, %s', async (name) => {
    expect(plain(await loadTransitions(join(folder, `${name}.h5`)))).toEqual(expected.h5py);
  });

  it("load equal: h5py, in d3rlpy 2's layout", async () => {
    const { observations, nextObservations } = expected.h5py;
    expect(plain(await loadTransitions(join(folder, 'd3rlpy2.h5')))).toEqual({
      ...expected.h5py,
      nextObservations: nextObservations.toSpliced(8, 4, ...observations.slice(8, 12)),
    });
  });

  it.each([
    ['lzf.h5', 'is compressed with lzf. Save it with gzip'],
    ['float16.h5', 'observations holds float16'],
  ])('are refused with advice: %s', (name, message) =>
    expect(loadTransitions(join(folder, name))).rejects.toThrow(message),
  );
});

it('Minari opens recordings of every space, and reads what the environment gave', async () => {
  const pair = new Tuple([new MultiBinary(2), new Box({ low: -Infinity, high: Infinity, shape: [2, 2] })]);
  const cases = [
    [new Dict({ z: new Discrete(3), a: pair }), new Discrete(3), [1, 0, 1]],
    [new MultiDiscrete([2, 5]), new Box({ low: [-1, 0], high: [1, 3] })],
    [new Box({ low: 0, high: 255, shape: [32, 32], dtype: 'uint8' }), new MultiDiscrete([2, 2]), [0, 1, 1, 1]],
    [new Box({ low: -Infinity, high: 9, shape: [2], dtype: 'int32' }), new MultiBinary(2)],
    [new Box({ low: 0, high: 1, shape: [], dtype: 'float64' }), new Discrete(2)],
  ];
  const flat = (value) => (typeof value === 'number' ? [Math.fround(value) + 0] : Object.values(value).flatMap(flat));
  const store = scratch();
  const given = [];
  for (const [index, [observationSpace, actionSpace, actionMask]] of cases.entries()) {
    const log = { observations: [], nextObservations: [], actions: [], rewards: [] };
    const observe = (episode) => {
      episode.observation = observationSpace.sample(episode.random);
      return { observation: episode.observation, info: { actionMask } };
    };
    const step = (action, episode) => {
      log.observations.push(...flat(episode.observation));
      const result = { ...observe(episode), reward: episode.time / 4, terminated: episode.random.uniform() < 0.3 };
      log.nextObservations.push(...flat(result.observation));
      log.actions.push(...flat(action));
      log.rewards.push(result.reward);
      return result;
    };
    const env = await makeEnv(probe({ observationSpace, actionSpace, start: observe, step }), { maxEpisodeSteps: 3 });
    const [agent] = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [8] } });
    await recordDataset(agent, env, {
      path: join(store, `case-v${index}`),
      episodes: 12,
      seed: 2,
      deterministic: false,
    });
    given.push(log);
  }
  const read = askMinari(store, 'read', ...cases.map((_, index) => `case-v${index}`));
  for (const [index, { data, actionsInSpace, seeds }] of read.entries()) {
    expect(data).toMatchObject({ episodes: 12, ...given[index] });
    expect(data).toEqual(plain(await loadTransitions(join(store, `case-v${index}`))));
    expect(data.actionMasks?.slice(0, cases[index][2].length)).toEqual(cases[index][2]);
    expect(actionsInSpace).toBe(true);
    expect(new Set(seeds).size).toBe(12);
  }
  expect(read[0].spaces).toEqual([
    "Dict('a': Tuple(MultiBinary(2), Box(-inf, inf, (2, 2), float32)), 'z': Discrete(3))",
    'Discrete(3)',
  ]);
});
