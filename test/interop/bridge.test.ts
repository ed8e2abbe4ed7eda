import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkEnv, createPopulation, evaluate, makeEnv, PPO, Random, trainOnPolicy } from 'finch-rl';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { gymnasium, pettingzoo } from '#envs/python/index.js';
import { MessageWriter } from '#envs/python/wire.js';
import { scratch } from '../support/helpers.js';
import { FAULTY, FOLDER, PYTHON } from './bridge-support.js';

// It keeps one child alive for the whole file.
const cartPole = await makeEnv('gymnasium:CartPole-v1', { numEnvs: 20 });
afterAll(() => cartPole.close());

async function closing(made) {
  const env = await made;
  onTestFinished(() => env.close());
  return env;
}
const own = (name, options = {}) => closing(gymnasium({ id: `bridge_envs:${name}-v0`, options }));
const plain = (value) => JSON.parse(JSON.stringify(value, (_, item) => (ArrayBuffer.isView(item) ? [...item] : item)));

function inPlainPython(episodes) {
  const input = JSON.stringify(episodes.map(({ rows: _, ...episode }) => episode));
  return JSON.parse(execFileSync(PYTHON, [join(FOLDER, 'bridge_reference.py')], { input, maxBuffer: 2 ** 26 }));
}

/** Random play on three rows, cut into episodes. A row's seeds count on from its first. */
async function episodesOf(source, options, maxEpisodeSteps, steps) {
  const env = await closing(makeEnv(source, { numEnvs: 3, options, maxEpisodeSteps }));
  const random = new Random(1);
  const masked = source.includes('Taxi');
  const rowOf = (flat, row) => [...flat.subarray((row * flat.length) / 3, ((row + 1) * flat.length) / 3)];
  const seen = (observations, masks, row) => [rowOf(observations, row), masked ? rowOf(masks, row) : null];
  const episodes = [];
  const begin = (row, seed) => {
    const rows = [seen(batch.observations, batch.actionMasks, row)];
    episodes.push({ source, options: { ...options, max_episode_steps: maxEpisodeSteps }, seed, actions: [], rows });
    return episodes.at(-1);
  };
  // The seeds that a reset draws for the rows, as an environment that reports them sees them.
  const probe = await closing(makeEnv('gymnasium:bridge_envs:Echo-v0', { numEnvs: 3 }));
  let batch = await env.reset({ seed: 5 });
  const open = (await probe.reset({ seed: 5 })).infos.map(({ seed }, row) => begin(row, seed));
  for (let step = 0; step < steps; step++) {
    const actions = Float32Array.from(open.flatMap(() => env.actionSpace.sample(random)));
    batch = await env.step(actions);
    for (const [row, episode] of open.entries()) {
      const flags = [batch.terminated[row] === 1, batch.truncated[row] === 1];
      const ended = flags.includes(true);
      const last = ended ? [batch.finalObservations, batch.finalActionMasks] : [batch.observations, batch.actionMasks];
      episode.actions.push(rowOf(actions, row));
      episode.rows.push([...seen(...last, row), batch.rewards[row], ...flags]);
      if (ended) open[row] = begin(row, episode.seed + 1);
    }
  }
  expect(episodes.length).toBeGreaterThanOrEqual(6);
  return episodes;
}

describe('trajectories equal those of plain Python', () => {
  it("for Gymnasium, across episodes' ends", async () => {
    const episodes = [
      ...(await episodesOf('gymnasium:CartPole-v1', {}, 20, 60)),
      ...(await episodesOf('gymnasium:LunarLander-v3', { continuous: true, gravity: -11.5 }, undefined, 200)),
      // Longer than Gymnasium's own limit.
      ...(await episodesOf('gymnasium:Pendulum-v1', {}, 210, 215)),
      ...(await episodesOf('gymnasium:Taxi-v4', {}, 10, 25)),
      ...(await episodesOf('gymnasium:Blackjack-v1', {}, undefined, 6)),
    ];
    expect(plain(episodes.map(({ rows }) => rows))).toEqual(plain(inPlainPython(episodes)));
  });

  it('for PettingZoo', async () => {
    const [id, options] = ['mpe2.simple_speaker_listener_v4', { max_cycles: 5 }];
    const env = await closing(pettingzoo({ id, options }));
    expect(env.possibleAgents.map((agent) => `${env.actionSpace[agent]}`)).toEqual(['Discrete(3)', 'Discrete(5)']);
    const episodes = [];
    for (const seed of [3, 4]) {
      const actions = [0, 1, 2, 3, 4].map((i) => ({ speaker_0: i % 3, listener_0: i }));
      const rows = [(await env.reset({ seed })).observation];
      for (const action of actions) {
        const { observation, reward, terminated, truncated } = await env.step(action);
        rows.push([observation, reward, terminated, truncated]);
      }
      episodes.push({ source: `pettingzoo:${id}`, options, seed, actions, rows });
    }
    expect(plain(episodes.map(({ rows }) => rows))).toEqual(plain(inPlainPython(episodes)));
  });
});

it("a policy trained on the built-in CartPole scores 475 on Gymnasium's", async () => {
  const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
  const pop = createPopulation(PPO, { env, size: 2, seed: 1 });
  const { elite } = await trainOnPolicy({ env, pop, maxSteps: 100_000, target: 495, workers: 0, verbose: false });
  expect((await evaluate(elite, cartPole, { episodes: 40, seed: 7 })).mean).toBeGreaterThanOrEqual(475);
});

it('a vector step is one message, and the resets after it one more', async () => {
  const env = await closing(makeEnv('gymnasium:CartPole-v1', { numEnvs: 8, maxEpisodeSteps: 2 }));
  await env.reset({ seed: 1 });
  const finish = vi.spyOn(MessageWriter.prototype, 'finish');
  onTestFinished(() => finish.mockRestore());
  for (const messages of [1, 3]) {
    await env.step(new Float32Array(8));
    expect(finish).toHaveBeenCalledTimes(messages);
  }
  expect(await checkEnv(env, { steps: 50 })).toMatchObject({ ok: true });
});

describe('what carries over', () => {
  it('every kind of space, counted from zero', async () => {
    const env = await own('Echo');
    expect(`${env.actionSpace}`).toBe(
      'Dict({ bits: MultiBinary(4), choice: Discrete(3), choices: MultiDiscrete([2, 3]), ' +
        'image: Box(0, 255, shape [2, 1, 3], uint8), parts: Tuple([Box(-0.1, 0.1, shape [], float64), ' +
        'Box([ -9, 0 ], [ 9, 1099510000000 ], shape [2], int32), Box(-Infinity, Infinity, shape [1], float32)]) })',
    );
    await env.reset({ seed: 1 });
    const action = { bits: [1, 0, 0, 1], choice: 0, choices: [1, 2], image: [1, 2, 3, 4, 5, 255] };
    const { observation, info } = await env.step({ ...action, parts: [[Math.fround(0.1)], [-9, 2 ** 39], [1.5]] });
    expect(plain(observation)).toEqual({ ...action, parts: [[0.1], [-9, 2 ** 39], [1.5]] });
    expect(plain(info)).toEqual({ choice: -1, choices: [6, -3] });
  });

  it('options, and the plain parts of an info', async () => {
    const given = { text: 'é🐦', nested: { list: [1, 2.5, null, true, -Infinity, 2 ** 40] } };
    const { info } = await (await own('Echo', given)).reset({ seed: 9 });
    expect(info).toMatchObject({ given, seed: 9 });
    expect(info.cycle).toEqual({});
    expect(info.odd).toEqual({ list: [null, 0.5, true], 7: Float64Array.of(0, 1) });
  });

  it('images as bytes, and masks with several parts', async () => {
    const { observation, info } = await (await own('Odd', { kind: 'masks' })).reset();
    expect(observation).toBeInstanceOf(Uint8Array);
    expect([observation.length, ...observation.subarray(0, 4)]).toEqual([360_000, 0, 120_000 % 251, 240_000 % 251, 49]);
    expect(plain(info)).toEqual({ actionMask: [0, 1, 1, 0, 1] });
  });

  it('agents that differ, are masked, and leave', async () => {
    const env = await closing(pettingzoo({ id: 'bridge_envs' }));
    expect(env.possibleAgents).toEqual(['masked', '7']);
    expect(`${env.observationSpace.masked}`).toBe('Discrete(9)');
    expect(plain(await env.reset({ seed: 1 }))).toMatchObject({
      observation: { masked: 0, 7: 0 },
      info: { masked: { actionMask: [1, 0, 1] } },
    });
    expect((await env.step({ masked: 2, 7: [0, 1] })).terminated).toEqual({ masked: true, 7: false });
    expect((await env.step({ 7: [0, 1] })).observation).toEqual({ 7: 2 });
    expect(await env.step({ 7: [0, 1] })).toMatchObject({ observation: { 7: 2 }, terminated: { 7: true } });
    const vector = await closing(makeEnv('pettingzoo:bridge_envs', { numEnvs: 2 }));
    expect(await checkEnv(vector, { steps: 20 })).toMatchObject({ ok: true });
  });
});

describe('bad input', () => {
  it.each([
    ['gymnasium:CartPol-v1', {}, /Did you mean: `CartPole`/],
    ['gymnasium:ALE/Pong-v5', {}, /write 'gymnasium:ale_py:ALE\/Pong-v5'/],
    ['gymnasium:not_there:Maze-v0', {}, /no module "not_there".*PYTHONPATH/],
    ['gymnasium:Hopper-v5', {}, /-m pip install "gymnasium\[mujoco\]"/],
    ['gymnasium:CartPole-v1', { speed: 1 }, /unexpected keyword argument 'speed'/],
    ['gymnasium:CartPole-v1', { when: () => 1 }, /only plain data can be sent to Python/],
    ['gymnasium:CartPole-v1', 3, /options must be an object/],
    ['gymnasium:bridge_envs:Odd-v0', { kind: 'text' }, /observation_space\['mission'\] is a Text space/],
    ['pettingzoo:mpe2.simple_spread_v9', {}, /Did you mean "simple_spread_v\d"/],
  ])('%s with %j', (source, options, message) => expect(makeEnv(source, { options })).rejects.toThrow(message));

  it('a module that makes no environment', async () => {
    await expect(makeEnv('pettingzoo:json')).rejects.toThrow(/has no parallel_env\(\), env\(\) or raw_env\(\)/);
  });

  it('an observation of another shape, and the old Gym API', async () => {
    const env = await own('Odd', { kind: 'transposed' });
    await expect(env.reset()).rejects.toThrow('has the shape (3, 400, 300), but its space has (300, 400, 3)');
    await expect(env.step(0)).rejects.toThrow('must return (observation, reward, terminated, truncated, info)');
  });

  it.each([
    ['raise', /^ValueError: the reactor is too hot\n\nTraceback.*bridge_envs.py", line \d+, in go_wrong/s],
    ['exit', /^SystemExit: 3/],
  ])('an exception (%s) arrives with its traceback, and the child goes on', async (fault, message) => {
    const env = await closing(makeEnv(FAULTY, { numEnvs: 2, options: { fault } }));
    await env.reset({ seed: 1 });
    await expect(env.step([0, 0])).rejects.toThrow(message);
    await env.reset({ seed: 1 });
    await env.step([0, 0]);
  });

  it('a missing Python, a program that is none, and missing packages say what to install', async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const script = (body) => {
      const path = join(scratch(), 'python');
      writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
      return path;
    };
    for (const python of [join(scratch(), 'python'), script('exit 1')]) {
      vi.stubEnv('FINCH_PYTHON', python);
      await expect(makeEnv('gymnasium:CartPole-v1')).rejects.toThrow(
        /Install Python 3.9 or newer, or set FINCH_PYTHON/,
      );
    }
    // -S hides every installed package.
    vi.stubEnv('FINCH_PYTHON', script(`echo "a launcher's banner"; exec "${PYTHON}" -S "$@"`));
    await expect(makeEnv('gymnasium:CartPole-v1')).rejects.toThrow(/-m pip install gymnasium\n/);
    await expect(makeEnv('pettingzoo:mpe2.simple_v3')).rejects.toThrow(/-m pip install pettingzoo\n/);
  });
});
