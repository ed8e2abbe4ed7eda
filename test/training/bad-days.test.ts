// Runs that share a folder, whose task changes, or whose options do nothing.
import { existsSync, mkdirSync, readdirSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { cgroupCores } from '#src/node/cores.js';
import { Control } from '#src/training/jobs/control.js';
import { StallWatch } from '#src/training/jobs/stalls.js';
import { bitsOf, captureWarnings, scratch } from '../support/helpers.js';
import { writeTinyModel } from '../support/tiny-model.js';

/** One step, which pays the reward of the chosen action. */
const bandit = (rewards) => ({
  observationSpace: new finch.Discrete(1),
  actionSpace: new finch.Discrete(2),
  reset: () => ({ observation: 0 }),
  step: (action) => ({ observation: 0, reward: rewards[action], terminated: true, truncated: false }),
});

async function run({ rewards = [10, 0], create = {}, ...options } = {}) {
  const env = await finch.makeEnv(() => bandit(rewards), { numEnvs: 4 });
  const hp = { learnStep: 32, batchSize: 32, lr: 0.02, entCoef: 0.3, ...create.hp };
  const pop = finch.createPopulation(finch.PPO, {
    env,
    size: 2,
    seed: 1,
    net: { hidden: [4] },
    search: false,
    ...create,
    hp,
  });
  const length = options.totalSteps ? {} : { maxSteps: 256 };
  return finch.trainOnPolicy({ env, pop, ...length, evoSteps: 64, workers: 0, verbose: false, ...options });
}

describe("a run's outputs", () => {
  it.each(['runDir', 'checkpointPath', 'elitePath', 'logCsv'])('are locked: %s', async (option) => {
    const folder = scratch();
    const place = { [option]: join(folder, 'place'), overwriteCheckpoints: /runDir|checkpoint/.test(option) };
    const results = await Promise.allSettled([run(place), run(place)]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(results.find(({ reason }) => reason).reason.message).toMatch(
      /another run of this process is writing to .*place/,
    );
    await run(place);
    expect(readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.lock'))).toEqual([]);
  });

  it('are taken over from a run that was killed, on any host, and lose its temporary files', async () => {
    const runDir = scratch();
    mkdirSync(join(runDir, 'checkpoints'));
    const left = ['.metrics.csv.0123456789ab.tmp', 'checkpoints/.latest.safetensors.0123456789ab.tmp', 'mine.tmp'];
    for (const name of left) writeFileSync(join(runDir, name), '');
    writeFileSync(join(runDir, '.lock'), '7 elsewhere');
    await expect(run({ runDir })).rejects.toThrow(/process 7 is training in .*, on elsewhere/);
    utimesSync(join(runDir, '.lock'), 1, 1);
    await run({ runDir });
    expect(left.filter((name) => existsSync(join(runDir, name)))).toEqual(['mine.tmp']);
  });

  it('include the elite wherever there is a runDir, unless saveElite is false', async () => {
    const [runDir, other] = [scratch(), scratch()];
    const { elite } = await run({ runDir });
    expect((await finch.loadAgent(join(runDir, 'elite.safetensors'))).weights()).toEqual(elite.weights());
    await run({ runDir: other, saveElite: false });
    expect(existsSync(join(other, 'elite.safetensors'))).toBe(false);
  });

  it('are written although a rename is refused for a moment', async () => {
    let calls = 0;
    const spy = vi.spyOn(fs, 'rename').mockImplementation(async (from, to) => {
      if (calls++ % 3 < 2) throw Object.assign(new Error('EPERM: operation not permitted'), { code: 'EPERM' });
      renameSync(from, to);
    });
    syncBuiltinESMExports();
    onTestFinished(() => void [spy.mockRestore(), syncBuiltinESMExports()]);
    const runDir = scratch();
    expect((await run({ runDir, maxSteps: 64 })).stopReason).toBe('maxSteps');
    expect(calls).toBeGreaterThan(6);
  });
});

describe('a resumed run', () => {
  it.each([
    [{ maxSteps: 256 }, { maxSteps: 1024 }],
    [{ totalSteps: 600 }, { totalSteps: 3000 }],
  ])('scores its elite again when the task has changed, with %j', async (first, longer) => {
    const warnings = captureWarnings();
    const runDir = scratch();
    expect((await run({ runDir, ...first })).eliteFitness).toBe(10);
    const { elite, eliteFitness } = await run({ runDir, resume: runDir, rewards: [0, 5], target: 4, ...longer });
    expect([eliteFitness, elite.act(0, { deterministic: true })]).toEqual([5, 1]);
    expect(warnings.join()).toMatch(/the task has changed.*now scores 0, not 10/);
  });

  it('notices another fitness function, and says nothing when all is as it was', async () => {
    const warnings = captureWarnings();
    const runDir = scratch();
    await run({ runDir, maxSteps: 128 });
    expect(bitsOf(await run({ runDir, resume: runDir }))).toEqual(bitsOf(await run()));
    expect(warnings).toEqual([]);
    expect((await run({ runDir, resume: runDir, fitness: (episodes) => -episodes[0].return })).eliteFitness).toBe(-10);
  });

  it("notices a language model's changed reward", async () => {
    const warnings = captureWarnings();
    const [runDir, model] = [scratch(), await finch.loadModel(writeTinyModel(scratch()))];
    const rows = ['1', '2'].map((question) => ({ question, answer: '' }));
    const pop = finch.createPopulation(finch.GRPO, { model, size: 1, seed: 1, hp: { groupSize: 2, maxNewTokens: 1 } });
    const train = (reward, more) => {
      const env = new finch.ReasoningGym({
        trainDataset: [rows[0]],
        testDataset: [rows[1]],
        batchSize: 1,
        rewardFn: () => reward,
      });
      return finch.finetuneLlmReasoning({ pop, env, runDir, evoSteps: 1, workers: 0, verbose: false, ...more });
    };
    await train(10, { maxSteps: 1 });
    expect((await train(5, { maxSteps: 2, resume: runDir })).eliteFitness).toBe(5);
    expect(warnings.join()).toMatch(/now scores 5, not 10/);
  });
});

it('among equal scores, the later agent is the elite', async () => {
  expect((await run({ rewards: [0, 0] })).elite.steps).toBe(256);
});

describe('a setting that does nothing is warned of', () => {
  it.each([
    [{ create: { hp: { learnStep: 65 } } }, /learnStep, 65, has no effect above the 64 steps/],
    [{ mutation: new finch.Mutations(), maxSteps: 64 }, /selection and mutation have no effect/],
    [{ create: { search: { maxSeqLen: { min: 4, max: 32 } } } }, /searching maxSeqLen has no effect without recurrent/],
    [{ create: { hp: { actionStdInit: -1 } } }, /actionStdInit has no effect/],
    [{ wandbProject: 'mine' }, /wandbProject has no effect without wb/],
  ])('%#: %j', async (options, expected) => {
    const warnings = captureWarnings();
    await run({ maxSteps: 128, ...options });
    expect(warnings).toEqual([expect.stringMatching(expected)]);
  });

  it('lr beside both of the rates that it stands for', async () => {
    const warnings = captureWarnings();
    const env = await finch.makeEnv('Pendulum-v1');
    finch.createPopulation(finch.TD3, { env, size: 1, hp: { lr: 0.1, lrActor: 0.01 } });
    expect(warnings).toEqual([]);
    finch.createPopulation(finch.TD3, { env, size: 1, hp: { lr: 0.1, lrActor: 0.01, lrCritic: 0.01 } });
    expect(warnings).toEqual([expect.stringMatching(/lr has no effect, since lr\w+ and lr\w+ are given/)]);
  });
});

it('a run that could not fit in memory is refused before anything is allocated', async () => {
  const env = await finch.makeEnv('CartPole-v1');
  const wide = { env, size: 4096, net: { hidden: [8192, 8192] } };
  expect(() => finch.createPopulation(finch.PPO, wide)).toThrow(
    /4096 members with the hidden layers \[8192, 8192\] needs at least .* GB/,
  );
  const popOf = (algorithm, more) => finch.createPopulation(algorithm, { env, size: 1, ...more });
  for (const more of [{ hp: { batchSize: 1e11 } }, { search: { batchSize: { min: 8, max: 1e11 } } }])
    await expect(finch.trainOffPolicy({ env, pop: popOf(finch.DQN, more) })).rejects.toThrow(
      /a batch of 100000000000 rows needs at least/,
    );
  const long = { env, pop: popOf(finch.PPO, { hp: { learnStep: 1e12 } }), maxSteps: 1e12, evoSteps: 1e12 };
  await expect(finch.trainOnPolicy(long)).rejects.toThrow(/a rollout of 1000000000000 steps needs at least/);
  const model = await finch.loadModel(writeTinyModel(scratch()));
  expect(() => finch.createPopulation(finch.GRPO, { model, hp: { groupSize: 1e8 } })).toThrow(/groupSize/);
});

it('a stall is reported once, by the member that the others wait for', () => {
  const control = Control.create(4);
  const watch = new StallWatch(control);
  for (const slot of [0, 2]) control.setRunning(slot, true);
  expect([watch.check(0), watch.check(29_000)]).toEqual([undefined, undefined]);
  control.setRunning(0, true);
  expect(watch.check(31_000)).toMatch(/^member 2 has stalled: no progress for 30 s/);
  expect(watch.check(40_000)).toBeUndefined();
  control.setStepping(1, true);
  expect(watch.check(62_000)).toMatch(/^member 1 has stalled/);
});

it("counts the cores that a container's cgroup allows", () => {
  const root = scratch();
  const files = {
    'cpu.max': 'max 100000\n',
    'pod/cpu.max': '250000 100000\n',
    'pod/app/cpu.max': '800000 100000\n',
    'cpu/cpu.cfs_quota_us': '150000\n',
    'cpu/cpu.cfs_period_us': '100000\n',
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(join(root, name, '..'), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  expect(cgroupCores(root, '0::/pod/app\n')).toBe(2.5);
  expect(cgroupCores(root, '0::/\n')).toBe(Infinity);
  // Inside a container, version 1 names the host's path, and mounts the container's own group at the root.
  expect(cgroupCores(root, '5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n')).toBe(1.5);
});
