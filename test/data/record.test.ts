import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, Discrete, evaluate, makeEnv, PPO } from 'finch-rl';
import { afterEach, expect, it, vi } from 'vitest';
import { recordDataset } from '#src/agent/collecting/record-dataset.js';
import { loadTransitions } from '#src/data/load.js';
import { scratch } from '../support/helpers.js';
import { probe } from '../support/probes.js';
import { plain } from './support.js';

afterEach(() => vi.unstubAllEnvs());

const agentFor = (env) => createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [8] } })[0];

/** Counts its steps, allows one action at each, and terminates at the third. */
const counter = (onStep = () => {}) =>
  probe({
    observationSpace: new Discrete(4),
    start: () => ({ observation: 0, info: { actionMask: [0, 1] } }),
    step: (_, { time }) => {
      onStep();
      const info = { actionMask: [time % 2, 1 - (time % 2)] };
      return { observation: time, reward: 10 * time, terminated: time === 3, info };
    },
  });

it('keeps true final observations and masks', async () => {
  const env = await makeEnv(counter(), { numEnvs: 2 });
  const path = join(scratch(), 'new/counter');
  expect(await recordDataset(agentFor(env), env, { path, episodes: 3 })).toEqual({ path, episodes: 3, steps: 9 });
  const thrice = (...values) => [...values, ...values, ...values];
  expect(plain(await loadTransitions(path, { env }))).toEqual({
    size: 9,
    episodes: 3,
    observations: thrice(0, 1, 2),
    actions: thrice(1, 0, 1),
    rewards: thrice(10, 20, 30),
    nextObservations: thrice(1, 2, 3),
    terminated: thrice(0, 0, 1),
    truncated: thrice(0, 0, 0),
    actionMasks: thrice(0, 1, 1, 0, 0, 1),
    nextActionMasks: thrice(1, 0, 0, 1, 1, 0),
  });
});

it('marks an episode that maxSteps cuts off as truncated', async () => {
  const env = await makeEnv(counter());
  const { path } = await recordDataset(agentFor(env), env, { path: scratch(), episodes: 1, maxSteps: 2 });
  expect(plain(await loadTransitions(path))).toMatchObject({ nextObservations: [1, 2], truncated: [0, 1] });
});

it.each([true, false])('plays the episodes of evaluate, with deterministic %s', async (deterministic) => {
  vi.stubEnv('MINARI_DATASETS_PATH', scratch());
  const env = await makeEnv('CartPole-v1', { numEnvs: 3 });
  const agent = agentFor(env);
  const before = structuredClone(agent.state);
  const options = { episodes: 5, seed: 4, deterministic };
  await recordDataset(agent, env, { minariDatasetId: 'cartpole/test-v0', ...options });
  expect(agent.state).toEqual(before);
  const data = await loadTransitions({ minariDatasetId: 'cartpole/test-v0' }, { env });
  const ends = [...data.terminated.keys()].filter((row) => data.terminated[row] || data.truncated[row]);
  expect(ends.map((end, i) => end - (ends[i - 1] ?? -1))).toEqual((await evaluate(agent, env, options)).returns);
  expect(data.actionMasks).toBeUndefined();
});

it('replaces only a dataset, only when asked, and only with a whole one', async () => {
  let onStep = () => {};
  const env = await makeEnv(counter(() => onStep()));
  const folder = scratch();
  const path = join(folder, 'data-v0');
  const record = (options) => recordDataset(agentFor(env), env, { path, episodes: 2, ...options });
  await record({ episodes: 1 });
  await expect(record()).rejects.toThrow('Set overwrite: true');
  await expect(record({ path: folder, overwrite: true })).rejects.toThrow('no part of a Minari dataset');

  const controller = new AbortController();
  onStep = () => controller.abort('enough');
  await expect(record({ overwrite: true, signal: controller.signal })).rejects.toBe('enough');
  expect((await loadTransitions(path)).episodes).toBe(1);
  await record({ overwrite: true });
  expect((await loadTransitions(path)).episodes).toBe(2);
  expect(readdirSync(folder)).toEqual(['data-v0']);
});

it('refuses bad arguments before it writes', async () => {
  const env = await makeEnv(counter());
  const agent = agentFor(env);
  const folder = scratch();
  const path = join(folder, 'file');
  writeFileSync(path, '');
  await expect(recordDataset(agent, env, { overwrite: true })).rejects.toThrow('overwrite needs path');
  await expect(recordDataset(agent, env, { path, minariDatasetId: 'a-v0' })).rejects.toThrow('give either');
  await expect(recordDataset(agent, env, { minariDatasetId: 'a' })).rejects.toThrow('a Minari id with its version');
  await expect(recordDataset(agent, env, { path, overwrite: true })).rejects.toThrow('a file is in the way');
  const other = await makeEnv('CartPole-v1');
  await expect(recordDataset(agent, other, { path: join(folder, 'a') })).rejects.toThrow('observationSpace');
  expect(readdirSync(folder)).toEqual(['file']);
});
