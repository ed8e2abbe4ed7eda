import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, DQN, Mutations, makeEnv, PPO, trainOffPolicy, trainOnPolicy, trainSelfPlay } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { flatFor, stalledFor } from '#src/evolution/stall.js';
import { readReportData } from '#src/node/report/report-data.js';
import { REPORT_DATA_FILE } from '#src/storage/run-folder.js';
import { runOf, trained } from '../cli/support.js';
import { Nim } from '../modules/games.js';
import Levels from '../modules/levels.js';
import { bitsOf, captureWarnings, moduleUrl, SMALL, scratch } from '../support/helpers.js';

const LEVELS = moduleUrl('levels.js');
const SHORT = { maxSteps: 128, evoSteps: 32, workers: 0, verbose: false };
const HP = { learnStep: 32, batchSize: 16, updateEpochs: 1 };
const popOf = (env, hp = HP, algorithm = PPO) =>
  createPopulation(algorithm, { env, size: 2, seed: 1, net: SMALL.net, hp });
const levels = (options = { level: 9 }) => makeEnv(LEVELS, { numEnvs: 2, maxEpisodeSteps: 5, options });
const lower = ({ generation }) => (generation === 2 ? { level: 2 } : undefined);

async function run(options = {}, train = trainOnPolicy) {
  const env = options.env ?? (await levels());
  const records = [];
  const loggers = [{ generation: (record) => void records.push(record) }];
  return { records, result: await train({ env, pop: options.pop ?? popOf(env), ...SHORT, loggers, ...options }) };
}

describe('a curriculum', () => {
  it('changes training, scoring, the elite and the records, and drops open episodes', async () => {
    const { records } = await run({ curriculum: lower });
    expect(records.map(({ envOptions }) => envOptions)).toEqual([undefined, undefined, { level: 2 }, { level: 2 }]);
    expect(records.map(({ eliteFitness }) => eliteFitness)).toEqual([9, 9, 2, 2]);
    expect(records.map(({ members }) => members[1].metrics.trainReturn)).toEqual([9, 9, 2, 2]);
  });

  it('scores the elite again under a budget', async () => {
    const { records, result } = await run({ curriculum: lower, maxSteps: undefined, totalSteps: 600 });
    expect(records.slice(1, 4).map(({ eliteFitness }) => eliteFitness)).toEqual([9, 2, 2]);
    expect(result.totalSteps).toBeLessThanOrEqual(600);
  });

  it('meets the target only on a task that it keeps', async () => {
    const curriculum = ({ generation }) => [{ level: 2 }, { level: 7 }, { level: 7 }][generation - 1];
    const { records, result } = await run({ curriculum, target: 5 });
    expect([result.stopReason, records.map(({ eliteFitness }) => eliteFitness)]).toEqual(['target', [9, 2, 7]]);
  });

  it('leaves evalEnv as it is', async () => {
    const { records } = await run({ curriculum: lower, evalEnv: await levels({ level: 5 }) });
    expect(records[3]).toMatchObject({ eliteFitness: 5, members: [{ metrics: { trainReturn: 2 } }, {}] });
  });

  it('is recorded for the report on its last task', async () => {
    const runDir = scratch();
    await run({ curriculum: lower, runDir, report: true });
    const { takes } = await readReportData(join(runDir, REPORT_DATA_FILE));
    expect(takes.map((take) => JSON.stringify(take).match(/level \d/)?.[0])).toEqual(['level 9', 'level 2']);
  });

  it('counts a stall from its last change', () => {
    const history = [9, 9, 9, 2, 2].map((level) => ({
      members: [{ fitness: level, metrics: {} }],
      ...(level === 2 && { envOptions: { level } }),
    }));
    expect([stalledFor(history.slice(0, 3)), stalledFor(history), flatFor(history)]).toEqual([2, 1, 1]);
  });

  it('rates self-play by games of the current task alone', async () => {
    const env = await makeEnv((options) => Object.assign(new Nim(), { step: stepAt(options) }), { numEnvs: 2 });
    function stepAt({ stake = 100 } = {}) {
      return async function (action) {
        const result = await Nim.prototype.step.call(this, action);
        return { ...result, rewards: result.rewards.map((reward) => stake * reward) };
      };
    }
    const curriculum = ({ generation }) => (generation === 2 ? { stake: 1 } : undefined);
    const { records } = await run({ env, curriculum, maxSteps: 1024, evoSteps: 256 }, trainSelfPlay);
    // On the old scale, every score would lie within 0.005 of a half.
    expect(Math.max(...records[3].league.results.map(({ score }) => Math.abs(score - 0.5)))).toBeGreaterThan(0.1);
  });

  it.each([
    [{ level: 1, width: 3 }, /after generation 1: it must not change the spaces. The observationSpace of/],
    [{ level: -1 }, /can't be built: no such level/],
    [false, /must return the options as an object of plain data, or undefined, got false/],
    [{ level: () => 1 }, /plain data/],
  ])('is refused for the answer %j, and can be resumed with another', async (answer, message) => {
    const runDir = scratch();
    await expect(run({ curriculum: () => answer, runDir })).rejects.toThrow(message);
    const { records } = await run({ curriculum: () => ({ level: 3 }), resume: runDir, maxSteps: 64 });
    expect(records).toMatchObject([{ generation: 2, eliteFitness: 3 }]);
  });

  it('is refused for a live environment', async () => {
    await expect(run({ env: new Levels(), curriculum: lower })).rejects.toThrow(/needs an environment from makeEnv/);
  });
});

it("a change to the user's options during a run has no effect, and gets a warning", async () => {
  const warnings = captureWarnings();
  const options = { level: 9 };
  const { result } = await run({ env: await levels(options), onGeneration: () => options.level-- });
  expect(result.fitnesses.flat()).toEqual(Array(8).fill(9));
  expect(warnings).toEqual([expect.stringMatching(/had no effect. Use curriculum/)]);
});

describe('with a curriculum and schedules, the bits are the same on workers and across a resume', () => {
  const hp = { lr: { from: 1e-2, to: 1e-3, shape: 'cosine', warmup: 0.1 }, batchSize: { from: 8, to: 16 } };
  const curriculum = ({ generation }) => ({ length: 3 + Math.min(generation, 3) });
  // The first run stops as the task changes, and the second after its last change.
  it.each([
    ['PPO that shares a budget', PPO, trainOnPolicy, { maxSteps: undefined, totalSteps: 600 }, 3],
    ['DQN', DQN, trainOffPolicy, { maxSteps: 160 }, 4],
  ])('for %s', async (_, algorithm, train, length, stopAt) => {
    const warnings = captureWarnings();
    const env = await makeEnv(moduleUrl('envs.js'), { numEnvs: 2, maxEpisodeSteps: 10 });
    const pop = popOf(env, { ...hp, learnStep: 8 }, algorithm);
    const bits = async (more) =>
      bitsOf((await run({ env, pop, curriculum, mutation: new Mutations(), ...length, ...more }, train)).result);
    const expected = await bits({});
    expect(await bits({ workers: 2 })).toEqual(expected);
    const [runDir, stop] = [scratch(), new AbortController()];
    await bits({
      runDir,
      signal: stop.signal,
      onGeneration: ({ generation }) => generation === stopAt && stop.abort(),
    });
    expect(await bits({ resume: runDir })).toEqual(expected);
    expect(warnings).toEqual([]);
  });
});

it('a config names a curriculum, and a resumed run keeps its options', async () => {
  const config = `
algorithm: { name: PPO, learn_step: 32 }
environment: { module: ${LEVELS.pathname}, num_envs: 2, options: { level: 9 } }
training:
  { pop_size: 1, max_steps: 64, evo_steps: 32, workers: 0, seed: 1,
    curriculum: { module: ${LEVELS.pathname}, export_name: lowerLevel, options: { after: 2 } } }
tracking: { verbose: false, report: false }`;
  const folder = scratch();
  await trained(await runOf(config), folder);
  const longer = await runOf(config, ['training.max_steps=96', 'training.curriculum=null']);
  expect((await trained(longer, folder, true)).fitnesses).toEqual([[9], [9], [2]]);
});

describe('the copies of an environment', () => {
  it.each([
    ['numEnvs beside those of makeEnv', {}, '++++--'],
    ['one more to check new options, and then a new set', { curriculum: true }, '+++++---++--'],
    ['one for each member of a group', { share: true }, '++++++----'],
  ])('are %s', async (_, { curriculum, share }, expected) => {
    const log = join(scratch(), 'log');
    const env = await levels({ level: 1, log });
    await run({ env, share, curriculum: curriculum && (() => ({ level: 2, log })) });
    expect(readFileSync(log, 'utf8')).toBe(expected);
  });
});

describe('a game in another process', () => {
  async function play(options, workers = 0) {
    const env = await makeEnv(LEVELS, { exportName: 'ChildGame', options });
    return run({ env, workers, maxSteps: 32, evalLoop: 1 }).finally(() => env.close());
  }

  it('costs one job when it is killed, and the result is the same', async () => {
    const warnings = captureWarnings();
    const expected = bitsOf((await play({})).result);
    for (const workers of [0, 1]) {
      const { result } = await play({ crashAt: 50, once: join(scratch(), 'crashed') }, workers);
      expect(bitsOf(result)).toEqual(expected);
      expect(warnings.splice(0)).toEqual([expect.stringMatching(/the game has exited\); running its job again/)]);
    }
  });

  it('ends the run when one job kills it three times', async () => {
    captureWarnings();
    await expect(play({ crashAt: 3 })).rejects.toThrow(/failed in training at step 2, 3 times: the game has exited/);
  });
});
