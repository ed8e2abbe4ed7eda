import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { Box, createPopulation, Discrete, evaluate, IPPO, makeEnv, PPO, trainOnPolicy, trainSelfPlay } from 'finch-rl';
import { expect, it, vi } from 'vitest';
import { ConsoleLogger } from '#src/tracking/console.js';
import { bestGeneration } from '#src/tracking/report/data-encoder.js';
import { seriesOf } from '#src/tracking/series.js';
import { ROOT, SMALL, scratch } from '../support/helpers.js';
import Lander from '../support/measured-env.js';

const box = new Box({ low: 0, high: 1, shape: [1] });
const landerOf = (options = {}) => makeEnv(() => new Lander(options), { numEnvs: 2 });
const agentFor = (env, algorithm = PPO) => createPopulation(algorithm, { env, size: 1, seed: 1, ...SMALL })[0];

async function trained(env, options = {}, train = trainOnPolicy) {
  const history = [];
  const loggers = [{ generation: (record) => void history.push(record) }];
  const length = train === trainOnPolicy ? { maxSteps: 72, evoSteps: 24 } : { totalSteps: 400 };
  await train({ env, pop: [agentFor(env)], workers: 0, verbose: false, loggers, ...length, ...options });
  return history;
}

it('evaluate averages the numbers and booleans of the last info, and skips the rest', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  const odd = { text: 'a', nan: NaN, list: [1], deep: { x: 1 }, none: null, 'a\nb': 1, ['x'.repeat(65)]: 1 };
  const env = await landerOf({ gravity: Infinity, extra: { ...odd, big: 2n, constructor: 3, 'a, "b"': 4 } });
  const { mean, infoMeans } = await evaluate(agentFor(env), env, { episodes: 20, seed: 1 });
  expect(mean).toBeGreaterThan(0);
  expect(infoMeans).toEqual({ fuel: 7, landed: mean, big: 2, constructor: 3, 'a, "b"': 4 });
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('printable'));
});

it('a worker hands the measures of training and scoring to every log', async () => {
  const module = join(ROOT, 'test/support/measured-env.ts');
  const env = await makeEnv({ module }, { numEnvs: 2, options: { gravity: 1e99 } });
  const logCsv = join(scratch(), 'log.csv');
  const [record] = await trained(env, { workers: 1, logCsv });
  const [row] = parse(readFileSync(logCsv), { columns: true, cast: true });
  expect(row).toMatchObject({ 'trainInfo.fuel': 7, 'evalInfo.fuel': 7 });
  expect(row['trainInfo.landed']).toBeCloseTo(row.trainReturn);
  expect(row['evalInfo.landed']).toBeCloseTo(row.fitness);
  expect(seriesOf(record)['evalInfo.fuel/member_0']).toBe(7);
  for (const isTTY of [false, true]) {
    const write = vi.fn();
    new ConsoleLogger([], { isTTY, columns: 80, write }).generation(record);
    expect(write.mock.calls.join()).toContain('best member: fuel 7, landed');
  }
});

it('a run keeps 32 measures, however many names its episodes bring', async () => {
  vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  const history = await trained(await landerOf({ hasChangingNames: true }));
  const metrics = history.flatMap(({ members }) => Object.keys(members[0].metrics));
  expect(new Set(metrics.flatMap((name) => name.match(/seed\d+/) ?? [])).size).toBe(32);
});

it('a team has the mean over its agents, including one that left early', async () => {
  let time = 0;
  const each = (value) => Object.fromEntries((time > 1 ? ['b'] : ['a', 'b']).map((id) => [id, value(id)]));
  const env = await makeEnv(() => ({
    possibleAgents: ['a', 'b'],
    observationSpace: { a: box, b: box },
    actionSpace: { a: new Discrete(2), b: new Discrete(2) },
    reset() {
      time = 0;
      return { observation: each(() => [0]) };
    },
    step() {
      time++;
      const [observation, reward, truncated] = [[0], 1, false].map((value) => each(() => value));
      return {
        observation,
        reward,
        truncated,
        terminated: each((id) => id === 'a' || time === 3),
        info: each(() => ({ time })),
      };
    },
  }));
  expect((await evaluate(agentFor(env, IPPO), env, { episodes: 2 })).infoMeans).toEqual({ time: 2 });
});

it('self-play has the measures of its training games and its matches', async () => {
  class Game {
    players = 2;
    observationSpace = box;
    actionSpace = new Discrete(2);
    reset() {
      this.moves = 0;
      return { player: 0, observation: [0] };
    }
    step(action) {
      const moves = ++this.moves;
      const rewards = moves === 4 ? [action, -action] : [0, 0];
      return {
        player: moves % 2,
        observation: [0],
        rewards,
        terminated: moves === 4,
        truncated: false,
        info: { moves },
      };
    }
  }
  const [record] = await trained(await makeEnv(Game, { numEnvs: 2 }), {}, trainSelfPlay);
  expect(record.members[0].metrics).toMatchObject({ 'trainInfo.moves': 4, 'evalInfo.moves': 4 });
});

it('the report sees an elite that its own later state replaces with the same score', async () => {
  const step = () => ({ observation: [0], reward: 1, terminated: true, truncated: false });
  const history = await trained(await makeEnv(() => Object.assign(new Lander(), { step })));
  expect(history.map(({ eliteId, eliteFitness }) => [eliteId, eliteFitness])).toEqual(Array(3).fill([0, 1]));
  expect(bestGeneration(history)).toBe(3);
});
