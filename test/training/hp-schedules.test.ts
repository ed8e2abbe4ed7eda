import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { scheduledValue } from '#src/agent/algorithm/hp-schedule.js';
import { resolved, runOf, trained } from '../cli/support.js';
import { DATA, HintEnv } from '../modules/hint.js';
import { SMALL, scratch } from '../support/helpers.js';
import { responseGym, tinyModel } from '../support/llm.js';

const { createPopulation, makeEnv, PPO } = finch;
const env = await makeEnv('CartPole-v1', { numEnvs: 2, maxEpisodeSteps: 10 });
const game = await makeEnv('TicTacToe-v0', { numEnvs: 2 });
const model = await tinyModel();
const QUIET = { workers: 0, verbose: false };
const lr = { from: 0.004, to: 0 };
const popOf = (hp, more = {}, algorithm = PPO) =>
  createPopulation(algorithm, { env, size: 2, seed: 1, net: SMALL.net, hp, ...more });

async function recordsOf(train, options) {
  const records = [];
  await train({ ...QUIET, ...options, loggers: [{ generation: (record) => void records.push(record) }] });
  return records;
}
const valuesOf = (records, name) => records.map(({ members }) => Number(members.at(-1).hp[name].toPrecision(9)));

it('a schedule warms up in a line, and then follows its shape', () => {
  const at = (shape) =>
    [0, 0.1, 0.2, 0.4, 0.6, 1, 2].map((p) => scheduledValue({ from: 8, to: 4, shape, warmup: 0.2 }, {}, p));
  const close = (values) => values.map((value) => expect.closeTo(value, 9));
  expect(at('linear')).toEqual(close([0, 4, 8, 7, 6, 4, 4]));
  expect(at('cosine')).toEqual(close([0, 4, 8, 6 + Math.SQRT2, 6, 4, 4]));
});

describe('members follow a schedule', () => {
  const length = { maxSteps: 128, evoSteps: 32 };

  it('at every step, beside the mutations of the other values', async () => {
    const seen = [];
    const collectRolloutsFn = (agent, ...rest) => {
      seen.push(agent.hp.lr);
      return finch.collectRollouts(agent, ...rest);
    };
    const pop = popOf({ lr, learnStep: 16, batchSize: { from: 8, to: 16 } });
    const mutation = new finch.Mutations();
    const records = await recordsOf(finch.trainOnPolicy, { env, pop, collectRolloutsFn, mutation, ...length });
    expect(seen.slice(0, 2)).toEqual([0.004, expect.closeTo(0.0035, 9)]);
    expect(valuesOf(records, 'lr')).toEqual([0.003, 0.002, 0.001, 0]);
    expect(valuesOf(records, 'batchSize')).toEqual([10, 12, 14, 16]);
    expect(new Set(valuesOf(records, 'entCoef')).size).toBeGreaterThan(1);
  });

  it('in their updates, so that a rate which has reached 0 moves no weight', async () => {
    const pop = popOf({ lr, learnStep: 32 }, { size: 1 });
    const { elite } = await finch.trainOnPolicy({ env, pop, maxSteps: 32, ...QUIET });
    expect(elite.state.networks.actor.updates).toBeGreaterThan(0);
    expect(elite.state.networks.actor.weights).toEqual(pop[0].state.networks.actor.weights);
  });

  it('in self-play, which then anneals neither the rate nor the entropy', async () => {
    const pop = popOf({ lr, entCoef: { from: 0.5, to: 0.1 }, learnStep: 32 }, { env: game });
    const records = await recordsOf(finch.trainSelfPlay, { env: game, pop, ...length });
    expect(valuesOf(records, 'lr')).toEqual([0.003, 0.002, 0.001, 0]);
    expect(valuesOf(records, 'entCoef')).toEqual([0.4, 0.3, 0.2, 0.1]);
    await expect(finch.trainSelfPlay({ env: game, pop, maxSeconds: 1 })).rejects.toThrow(/needs the run's length/);
  });

  it('offline', async () => {
    const memory = new finch.ReplayBuffer({ capacity: 8 });
    const observation = [0, 0, 0, 0];
    for (let i = 0; i < 8; i++)
      memory.add({ observation, action: i % 2, reward: i, nextObservation: observation, terminated: true });
    const pop = popOf({ lr, batchSize: 4 }, {}, finch.CQN);
    const records = await recordsOf(finch.trainOffline, { env, pop, memory, maxSteps: 8, evoSteps: 4 });
    expect(valuesOf(records, 'lr')).toEqual([0.002, 0]);
  });

  it("as language models, to the weights of transformers' linear schedule", async () => {
    const weightsOf = async (hp) => {
      const pop = createPopulation(finch.SFT, { model, size: 1, seed: 1, hp });
      const options = { pop, env: responseGym(), maxSteps: 4, evoSteps: 2, evalRows: 2, ...QUIET };
      return (await finch.finetuneLlmSft(options)).population[0].state.adapter.weights;
    };
    const scheduled = await weightsOf({ lr });
    expect(scheduled).toEqual(await weightsOf({ lr: 0.004, lrSchedulerType: 'linear' }));
    expect(scheduled).not.toEqual(await weightsOf({ lr: 0.004 }));
  });

  it('in AgentTrainer', async () => {
    const config = {
      ...{ seed: 1, workers: 0, 'model.name': model.name, 'tracking.verbose': false, 'rollout.maxTurns': 1 },
      ...{ 'training.maxSteps': 1, 'data.trainBatchSize': 1, 'validation.rows': 1, 'population.size': 1 },
      algorithm: { groupSize: 2, maxNewTokens: 2, lr: { from: 0.004, to: 0.001 } },
    };
    const { elite } = await new finch.AgentTrainer({ ...DATA, envClass: HintEnv, config }).train();
    expect(elite.hp.lr).toBe(0.001);
  });
});

it("an agent's file keeps its schedule, and a clone with another value drops it", async () => {
  const path = join(scratch(), 'agent.safetensors');
  await popOf({ lr })[0].save(path);
  const agent = await finch.loadAgent(path);
  expect([agent.state.schedules, agent.clone({ hp: { lr: 0.1 } }).state.schedules]).toEqual([{ lr }, {}]);
});

it.each([
  [() => popOf({ lr }, { search: { lr: { min: 1e-4, max: 1e-2 } } }), /hp.lr has a schedule, so it can't be searched/],
  [() => popOf({ lr: { from: 1e-3 } }), /hp.lr.to/],
  [() => popOf({ gamma: { from: 0.9, to: 2 } }), /hp.gamma.to/],
  [() => popOf({ lr: { ...lr, shape: 'step' } }), /hp.lr.shape/],
  [() => popOf({ actionStdInit: lr }), /hp.actionStdInit.* cannot follow a schedule/],
  [() => createPopulation(finch.SFT, { model, hp: { lr, warmupSteps: 2 } }), /takes no hp.lrSchedulerType/],
])('a bad schedule is refused: %#', (create, message) => expect(create).toThrow(message));

describe('a config', () => {
  const CONFIG = `
algorithm: { name: PPO, learn_step: 32, lr: { from: 4e-3, to: 0, shape: cosine } }
environment: { name: CartPole-v1, num_envs: 2, max_episode_steps: 10 }
training: { pop_size: 1, max_steps: 64, evo_steps: 32, workers: 0, seed: 1 }
tracking: { verbose: false }`;

  it('takes a schedule, which an argument can change or replace', async () => {
    expect((await trained(await runOf(CONFIG, ['algorithm.lr.to=0.001']))).population[0].hp.lr).toBe(0.001);
    const lrOf = async (...settings) => (await resolved(CONFIG, settings)).algorithm.lr;
    expect(await lrOf()).toEqual({ ...lr, shape: 'cosine' });
    expect(await lrOf('algorithm.lr=0.1')).toBe(0.1);
    expect(await lrOf('algorithm.lr={"from": 1, "to": 0.5}')).toEqual({ from: 1, to: 0.5 });
  });

  it.each([
    [['mutation.rl_hp_selection.lr.min=0.001'], /searches lr, which has a schedule/],
    [['algorithm.lr.form=1'], /unknown key/],
    [['algorithm.gamma.from=0.9'], /algorithm.gamma.*(to is|from and to)/],
  ])('refuses %j', (settings, message) => expect(runOf(CONFIG, settings)).rejects.toThrow(message));
});
