import { join } from 'node:path';
import {
  Box,
  checkEnv,
  collectRollouts,
  createPopulation,
  Dict,
  Discrete,
  DQN,
  IPPO,
  loadAgent,
  loadTransitions,
  MADDPG,
  MultiBinary,
  makeEnv,
  PPO,
  playMatch,
  recordDataset,
  SAC,
  Tuple,
  trainOnPolicy,
  trainSelfPlay,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { assertLegal, forEachEmptyMask } from '#src/data/check.js';
import { scratch } from '../support/helpers.js';
import { ACTIONS, aim, aimDuel, aimTeam, maskAt, rewardOf } from '../support/mixed.js';
import { trainedOn } from '../support/probes.js';

const QUIET = { workers: 0, verbose: false };
const untrained = async (factory, algorithm = PPO) =>
  createPopulation(algorithm, { env: await makeEnv(factory), size: 1, seed: 1, net: { hidden: [8] } })[0];

function expectLearned(act) {
  for (const side of [0, 1]) expect(rewardOf(act([2 * side - 1], maskAt(side)), side)).toBeGreaterThan(3.6);
}

describe('every part is learned, and no action is illegal or out of bounds', () => {
  it.each([1, 2, 3])('by PPO with the seed %i', async (seed) => {
    const agent = await trainedOn(aim, { seed, rounds: 40 });
    expectLearned((observation, actionMask) => agent.act(observation, { actionMask }));
  });

  it('by IPPO, beside an agent with plain actions', async () => {
    const env = await makeEnv(aimTeam({ b: new Discrete(2) }), { numEnvs: 8 });
    const hp = { lr: 3e-3, batchSize: 64 };
    const [team] = createPopulation(IPPO, { env, size: 1, seed: 1, net: { hidden: [32] }, hp });
    for (let round = 0; round < 40; round++) await team.learn(await collectRollouts(team, env, 128));
    expectLearned((a, mask) => team.act({ a }, { actionMask: { a: mask } }).a);
    const { observations, actionMasks } = await env.reset({ seed: 1 });
    await env.step(team.actBatch(observations, { actionMasks, deterministic: false }));
  });

  it("by members that share each other's rollouts", async () => {
    const env = await makeEnv(aim, { numEnvs: 8 });
    const hp = { lr: 3e-3, batchSize: 64, learnStep: 128 };
    const pop = createPopulation(PPO, { env, size: 2, seed: 1, net: { hidden: [32] }, hp });
    const { elite } = await trainOnPolicy({ env, pop, maxSteps: 3840, evoSteps: 1280, share: true, ...QUIET });
    expectLearned((observation, actionMask) => elite.act(observation, { actionMask }));
  });

  it.each([
    ['a game of turns', aimDuel],
    ['rivals that act at once', aimTeam({ b: ACTIONS })],
  ])('by self-play in %s', async (_, factory) => {
    const env = await makeEnv(factory, { numEnvs: 8 });
    const hp = { lr: 3e-3, batchSize: 64, learnStep: 128, entCoef: 0.003, updateEpochs: 4 };
    const pop = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [32] }, hp });
    const { elite } = await trainSelfPlay({ env, pop, maxSteps: 7680, evoSteps: 3840, ...QUIET });
    expectLearned((observation, actionMask) => elite.act(observation, { actionMask }));
    const idle = (gear) => () => ({ steer: [10], gear, arm: [[0, 0], [4]] });
    expect((await playMatch(env, [elite, idle(0)], { games: 20, seed: 1 })).wins).toBeGreaterThan(17);
    await expect(playMatch(env, [elite, idle(2)], { games: 20, seed: 1 })).rejects.toThrow('made the illegal move');
  });
});

it('act, actBatch, a player and a loaded agent give the same record', async () => {
  const agent = await untrained(aim);
  const actionMask = { gear: [0, 0, 1], arm: [[0, 0], null] };
  const action = agent.act([1], { actionMask });
  expect(action).toEqual({ arm: [[0, 0], [expect.closeTo(4, 0)]], gear: 2, steer: [expect.closeTo(10, 0)] });
  expect(agent.actBatch([[1]], { actionMasks: [actionMask] })).toEqual([action]);
  expect(agent.player().act([1], { actionMask })).toEqual(action);
  const flat = agent.actBatch(Float32Array.of(1), { actionMasks: Float32Array.of(0, 0, 0, 0, 1) });
  expect([...flat]).toEqual([0, 0, 4, 2, action.steer[0]]);
  const path = join(scratch(), 'agent.safetensors');
  await agent.save(path);
  expect((await loadAgent(path)).act([1], { actionMask })).toEqual(action);
  const sample = (seed) => agent.act([1], { actionMask, deterministic: false, seed });
  expect(sample(1)).toEqual(sample(1));
  expect(sample(1)).not.toEqual(sample(2));
});

it.each([
  [[1, 1, 1, 1, 1], 'actionMask must be a record of masks'],
  [1, 'actionMask must be a record of masks'],
  [{ gears: [1, 1, 1] }, 'actionMask has the unknown key "gears"'],
  [{ gear: [0, 0, 0] }, 'actionMask.gear leaves no legal action'],
  [{ steer: [1] }, 'actionMask.steer applies to discrete actions'],
  [{ arm: [[1, 1]] }, 'actionMask.arm must be a list with a mask or null for each part'],
  [{ arm: [[1], null] }, 'actionMask.arm[0] has 1 values'],
])('the mask %j is refused', async (actionMask, message) => {
  const agent = await untrained(aim);
  expect(() => agent.act([1], { actionMask })).toThrow(message);
});

it('other algorithms say which one to use', async () => {
  for (const algorithm of [DQN, SAC]) await expect(untrained(aim, algorithm)).rejects.toThrow(/has Dict.*Use PPO$/);
  await expect(untrained(aimTeam({ b: ACTIONS }), MADDPG)).rejects.toThrow(/has Dict.*Use IPPO$/);
});

it('checkEnv plays only legal actions', async () => {
  for (const factory of [aim, aimTeam({ b: ACTIONS }), aimDuel])
    expect((await checkEnv(factory, { steps: 100 })).errors).toEqual([]);
});

it("one agent's Dicts are not taken for a team's", async () => {
  const withStatus = (status) => () => ({
    ...aim(),
    observationSpace: new Dict({ arm: new Dict({ observation: new Discrete(2), status }) }),
    actionSpace: new Dict({ arm: new Tuple([new MultiBinary(2)]) }),
  });
  const factory = withStatus(new Box({ low: 0, high: 1, shape: [3] }));
  expect((await makeEnv(factory)).possibleAgents).toBeUndefined();
  expect((await untrained(factory)).act({ arm: { observation: 1, status: [0, 0, 0] } }).arm[0]).toHaveLength(2);
  const teamStatus = new Box({ low: [0, -Infinity, 0], high: [1, Infinity, 1] });
  await expect(makeEnv(withStatus(teamStatus))).rejects.toThrow('For a team, write a ParallelEnv');
});

it('a recorded dataset keeps the actions and their masks, which are checked by part', async () => {
  const path = join(scratch(), 'aim-v0');
  await recordDataset(await untrained(aim), aim, { path, episodes: 12, seed: 1, deterministic: false });
  const { actions, actionMasks, observations, rewards, actionSpace } = await loadTransitions(path);
  expect(String(actionSpace)).toBe(String(ACTIONS));
  for (let row = 0; row < 12; row++) {
    const side = Number(observations[row] > 0);
    const [first, second, reach, gear, steer] = actions.subarray(5 * row);
    expect(rewards[row]).toBeCloseTo(rewardOf({ arm: [[first, second], [reach]], gear, steer: [steer] }, side), 5);
    expect([...actionMasks.subarray(5 * row, 5 * row + 5)]).toEqual([...maskAt(side).arm[0], ...maskAt(side).gear]);
  }
  const mask = Float32Array.of(1, 0, 1, 0, 1);
  expect(() => assertLegal('a', Float32Array.of(1, 0, 4, 1, 9), mask, ACTIONS)).toThrow('forbids the action 1');
  expect(() => assertLegal('a', Float32Array.of(1, 1, 4, 2, 9), mask, ACTIONS)).toThrow('forbids the action 1');
  const empty = [];
  forEachEmptyMask(Float32Array.of(0, 0, 1, 0, 0, 1, 1, 0, 0, 0), ACTIONS, (row) => empty.push(row));
  expect(empty).toEqual([1]);
});
