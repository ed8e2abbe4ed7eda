import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { ImportanceSampler } from '#src/agent/learning/importance.js';
import { trainOnRollouts } from '#src/agent/learning/rollout-training.js';
import { Means } from '#src/agent/learning/updates.js';
import { joinRollouts } from '#src/buffers/join-rollouts.js';
import { estimateAdvantages } from '#src/buffers/rollout.js';
import Signs from '../modules/envs.js';
import reinforce from '../modules/reinforce.js';
import { bitsOf, captureWarnings, moduleUrl, SMALL, scratch } from '../support/helpers.js';

const { createPopulation, makeEnv, PPO, DQN, trainOnPolicy, trainOffPolicy, collectRollouts } = finch;
const QUIET = { workers: 0, verbose: false };
const popOf = (algorithm, env, more = {}) =>
  createPopulation(algorithm, { env, size: 3, seed: 1, net: SMALL.net, hp: { batchSize: 64 }, ...more });
const own = (exportName, options = {}) => makeEnv(moduleUrl('envs.js'), { numEnvs: 4, exportName, options });
const signs = await own('default');
const cartPole = await makeEnv('CartPole-v1', { numEnvs: 4, maxEpisodeSteps: 40 });

function run(env, options = {}) {
  const evolution = { totalSteps: 4000, evoSteps: 256, mutation: new finch.Mutations() };
  return trainOnPolicy({ env, pop: popOf(PPO, env, SMALL), ...evolution, ...QUIET, ...options });
}

describe('totalSteps', () => {
  it.each([
    ['PPO', trainOnPolicy, PPO, SMALL, {}],
    ['PPO that does not share', trainOnPolicy, PPO, SMALL, { share: false }],
    ['one agent', trainOnPolicy, PPO, { ...SMALL, size: 1 }, {}],
    ['a fixed size of scoring', trainOnPolicy, PPO, SMALL, { evalLoop: 1, evalSteps: 25 }],
    ['DQN', trainOffPolicy, DQN, { hp: { learnStep: 64 } }, {}],
  ])('is what the environments step, within 2 per cent, for %s', async (_, train, algorithm, members, options) => {
    const { tally } = await import(moduleUrl('counted.js').href);
    const env = await makeEnv(moduleUrl('counted.js'), { numEnvs: 4, maxEpisodeSteps: 50 });
    const [pop, records] = [popOf(algorithm, env, members), []];
    tally.steps = 0;
    const onGeneration = ({ totalSteps }) => void records.push([totalSteps, tally.steps]);
    const result = await train({ env, pop, totalSteps: 20_000, onGeneration, ...QUIET, ...options });
    expect(records.length).toBeGreaterThan(3);
    for (const [recorded, counted] of records) expect(recorded).toBe(counted);
    expect(Math.abs(result.totalSteps - 20_000)).toBeLessThanOrEqual(400);
    expect(result.steps).toBeLessThan(result.totalSteps);
    if (!options.evalLoop) expect(result.steps).toBeGreaterThan(0.85 * result.totalSteps);
  });

  it('is refused beside maxSteps, when it is too small, and where nothing steps an environment', async () => {
    await expect(run(signs, { maxSteps: 100 })).rejects.toThrow(/totalSteps.* or maxSteps.* but not both/);
    await expect(run(signs, { totalSteps: 5 })).rejects.toThrow(/totalSteps, 5, is too few for 3 members/);
    const offline = finch.trainOffline({ env: signs, pop: popOf(finch.CQN, signs), totalSteps: 1000 });
    await expect(offline).rejects.toThrow(/totalSteps/);
  });

  it('gives no fitness above the highest return, although most generations play no scoring episode', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 8, maxEpisodeSteps: 100 });
    const { fitnesses, eliteFitness } = await run(env, { totalSteps: 16_000, evoSteps: 400 });
    expect(eliteFitness).toBeGreaterThan(90);
    expect(Math.max(...fitnesses.flat())).toBeLessThanOrEqual(100);
  });

  it('stops at a target only once fresh episodes have confirmed it', async () => {
    const result = await run(signs, { totalSteps: 40_000, target: 9 });
    expect(result.stopReason).toBe('target');
    expect(result.totalSteps).toBeLessThan(20_000);
    expect((await finch.evaluate(result.elite, signs, { episodes: 100, seed: 5 })).mean).toBeGreaterThan(8.7);
  });
});

describe('members that share', () => {
  it('learn from all the steps of their group, which has at most 8 members', async () => {
    const learned = async (size, share) => {
      const options = { pop: popOf(PPO, signs, { ...SMALL, size }), maxSteps: 64, evoSteps: 64, share };
      return (await trainOnPolicy({ env: signs, ...options, ...QUIET })).population.map(({ steps }) => steps / 64);
    };
    expect(await learned(3, undefined)).toEqual([1, 1, 1]);
    expect(await learned(3, true)).toEqual([3, 3, 3]);
    expect(await learned(17, true)).toEqual(Array.from({ length: 17 }, (_, slot) => (slot % 3 === 2 ? 5 : 6)));
  });

  it("update and explore at the population's rate, from replay", async () => {
    const scheduleOf = async (size, options) => {
      const pop = popOf(DQN, signs, { size, hp: { learnStep: 8, batchSize: 2 }, search: false });
      const { population } = await trainOffPolicy({ env: signs, pop, learningDelay: 80, ...options, ...QUIET });
      const { updates, epsilon } = population[0].state.replay;
      return [updates, epsilon];
    };
    const alone = await scheduleOf(1, { maxSteps: 800 });
    expect(alone).toBeAllClose([90, 0.995 ** 80]);
    expect(await scheduleOf(4, { maxSteps: 200, share: true })).toBeAllClose(alone);
    expect(await scheduleOf(4, { maxSteps: 200 })).toBeAllClose([15, 0.995 ** 20]);
  });

  it.each([
    ['an algorithm without logProb', () => [signs, reinforce()], /Reinforce has no logProb/],
    ['a live environment', () => [new Signs(), PPO], /each needs a copy of the environment/],
  ])('train unshared with %s, and say so', async (_, make, warning) => {
    const warnings = captureWarnings();
    const [env, algorithm] = make();
    const result = await run(env, { pop: popOf(algorithm, env), totalSteps: 2000 });
    expect(warnings).toContainEqual(expect.stringMatching(warning));
    expect(result.population[0].steps).toBe(result.steps / 3);
  });

  it('go on without one that diverges', async () => {
    const warnings = captureWarnings();
    const pop = popOf(PPO, cartPole, { ...SMALL, search: false });
    pop[1] = pop[1].clone({ hp: { lr: 1e38 } });
    const { fitnesses } = await run(cartPole, { pop });
    expect(fitnesses[0].map(Number.isFinite)).toEqual([true, false, true]);
    expect(fitnesses.at(-1).every(Number.isFinite)).toBe(true);
    expect(warnings).toContainEqual(expect.stringMatching(/member 1: /));
  });

  it.each([0, 2])("report an environment's error, with %i workers", async (workers) => {
    await expect(run(await own('Faulty', { at: 50 }), { workers })).rejects.toThrow(/Member \d.*the simulator broke/);
  });

  it('keep their better half unchanged, on-policy', async () => {
    const records = [];
    await run(cartPole, {
      pop: popOf(PPO, cartPole, { ...SMALL, size: 4 }),
      onGeneration: (event) => records.push(event.members),
    });
    const better = records[0].toSorted((a, b) => b.fitness - a.fitness).slice(0, 2);
    expect(records[1].slice(0, 2).map(({ id, mutation }) => [id, mutation])).toEqual(
      better.map(({ id }) => [id, 'none']),
    );
    expect(records[1].slice(2).map(({ id }) => id)).toEqual([4, 5]);
  });

  it('get larger tournaments and no network mutations, unless the user says otherwise', async () => {
    const settingsOf = async (options) => {
      const config = {};
      const logger = { start: (info) => void Object.assign(config, info.config), generation() {} };
      await run(signs, { loggers: [logger], signal: AbortSignal.abort(), ...options });
      return [config.tournament.size, config.mutation.architecture, config.mutation.parameters];
    };
    expect(await settingsOf({})).toEqual([16, 0, 0]);
    expect(await settingsOf({ share: false })).toEqual([2, 0.1, 0.05]);
    const [tournament, mutation] = [new finch.TournamentSelection({ size: 2 }), new finch.Mutations({ parameters: 1 })];
    expect(await settingsOf({ tournament, mutation })).toEqual([2, 0, 1]);
  });
});

describe('a shared run is the same to the bit', () => {
  it.each([
    ['PPO, on an environment without getState', () => own('AsyncSigns'), trainOnPolicy, PPO, SMALL.hp],
    ['recurrent PPO', () => cartPole, trainOnPolicy, PPO, { ...SMALL.hp, recurrent: true }],
    ['IPPO', () => makeEnv('simple_spread', { numEnvs: 3 }), finch.trainMultiAgentOnPolicy, finch.IPPO, SMALL.hp],
    ['Rainbow', () => cartPole, trainOffPolicy, finch.RainbowDQN, { learnStep: 64, batchSize: 16 }],
  ])('on the calling thread and on 2 workers, for %s', async (_, make, train, algorithm, hp) => {
    const env = await make();
    const options = { env, totalSteps: 2400, evoSteps: 200, evalSteps: 20, mutation: new finch.Mutations(), ...QUIET };
    const on = async (workers) => bitsOf(await train({ ...options, pop: popOf(algorithm, env, { hp }), workers }));
    expect(await on(2)).toEqual(await on(0));
  });

  it('when one worker of a group dies', async () => {
    const warnings = captureWarnings();
    const dying = await own('Faulty', { at: 100, fault: 'exit', once: join(scratch(), 'died') });
    expect(bitsOf(await run(dying, { workers: 2 }))).toEqual(bitsOf(await run(signs)));
    expect(warnings).toContainEqual(expect.stringMatching(/a worker died/));
  });

  it('when it is resumed from any of its checkpoints', async () => {
    const checkpointPath = scratch();
    const expected = bitsOf(await run(cartPole, { checkpointPath, checkpoint: 256 }));
    const files = readdirSync(checkpointPath);
    expect(files.length).toBeGreaterThan(3);
    for (const file of files)
      expect(bitsOf(await run(cartPole, { resume: join(checkpointPath, file) }))).toEqual(expected);
  });
});

describe("another member's rollout", () => {
  const rolloutOf = async (agent, seed, steps = 64) => {
    await cartPole.reset({ seed });
    return collectRollouts(agent, cartPole, steps);
  };

  it('is weighted by the ratio of the two policies, up to 2', async () => {
    // With zero weights, the last two biases are the logits.
    const withChance = (chance) => {
      const [agent] = popOf(PPO, cartPole);
      const actor = agent.weights().actor.fill(0);
      return agent.clone({ weights: { actor: actor.fill(Math.log(chance / (1 - chance)), -1) } });
    };
    const rollout = await rolloutOf(withChance(0.25), 1);
    const { action, logProb, importanceWeight } = new ImportanceSampler(withChance(0.7).learner).correct(
      rollout,
    ).outputs;
    expect(new Set(action)).toEqual(new Set([0, 1]));
    expect(logProb).toBeAllClose(action.map((taken) => Math.log(taken ? 0.7 : 0.3)));
    expect(importanceWeight).toBeAllClose(action.map((taken) => (taken ? 2 : 0.3 / 0.75)));
  });

  it('has the weight 1 for a recurrent member with the same weights, over successive rounds', async () => {
    const [agent] = popOf(PPO, cartPole, { hp: { recurrent: true, normalizeObservations: false } });
    const sampler = new ImportanceSampler(agent.clone().learner);
    for (const rollout of [await rolloutOf(agent, 1, 160), await collectRollouts(agent, cartPole, 160)]) {
      const { importanceWeight, ...outputs } = sampler.correct(rollout).outputs;
      expect(importanceWeight).toBeAllClose(new Float32Array(160).fill(1));
      for (const name in rollout.outputs) expect(outputs[name]).toBeAllClose(rollout.outputs[name]);
    }
  });

  it('goes beside the others step by step, and after those of earlier rounds', async () => {
    const [agent] = popOf(PPO, cartPole);
    const [a, b, c, d] = [1, 2, 3, 4].map((seed) => rolloutOf.bind(null, agent, seed, 8));
    const rounds = [
      [await a(), await b()],
      [await c(), await d()],
    ];
    const joined = joinRollouts(rounds);
    const step = (part, at) => [...part.observations.subarray(16 * at, 16 * (at + 1))];
    const expected = rounds.flatMap((parts) => [0, 1].flatMap((at) => parts.flatMap((part) => step(part, at))));
    expect([joined.numEnvs, ...joined.observations]).toEqual([8, ...expected]);
    expect([...joined.lastObservations]).toEqual(rounds[1].flatMap((part) => [...part.lastObservations]));
  });

  it('passes back only as much of a later advantage as its trace allows', () => {
    const steps = { numEnvs: 1, rewards: [1, 2, 4], terminated: new Uint8Array(3), truncated: new Uint8Array(3) };
    const options = { gamma: 0.5, lambda: 1, rewardScale: 1, traces: Float32Array.of(0, 0.25, 0.5) };
    expect([...estimateAdvantages(steps, new Float32Array(4), options)]).toEqual([1 + 0.5 * 0.25 * 3, 3, 4]);
  });
});

describe('with a budget, an on-policy member', () => {
  async function train(hp, search, budget = 128) {
    const [agent] = popOf(PPO, cartPole, { size: 1, hp: { ...SMALL.hp, ...hp }, search });
    const lengths = [];
    const collector = (...args) => {
      lengths.push(args[2]);
      return collectRollouts(...args);
    };
    await cartPole.reset({ seed: 1 });
    await trainOnRollouts({ agent, env: cartPole, collector, steersLearningRate: true, means: new Means() }, budget);
    return { lengths, lr: agent.hp.lr };
  }

  it('has no short rollout at the end of a generation', async () => {
    const { lengths } = await train({ learnStep: 1248, updateEpochs: 1 }, false, 10_000);
    expect(lengths).toHaveLength(8);
    for (const length of lengths) expect(Math.abs(length - 1250)).toBeLessThan(4);
  });

  it('steers a searched learning rate by the KL divergence, within its range', async () => {
    const search = { lr: { min: 1e-6, max: 1 } };
    expect((await train({ lr: 0.5, updateEpochs: 10 }, search)).lr).toBeCloseTo(0.2);
    expect((await train({ lr: 1e-6 }, search)).lr).toBe(2e-6);
    expect((await train({ lr: 1e-6 }, { lr: { min: 1e-6, max: 1.5e-6 } })).lr).toBe(1.5e-6);
    expect((await train({ lr: 0.003, updateEpochs: 1, batchSize: 128 }, search)).lr).toBe(0.004);
    expect((await train({ lr: 1e-6 }, false)).lr).toBe(1e-6);
  });
});
