import { join } from 'node:path';
import {
  Box,
  CQN,
  collectTransitions,
  createPopulation,
  DDPG,
  Discrete,
  DQN,
  loadAgent,
  Mutations,
  makeEnv,
  RainbowDQN,
  Random,
  ReplayBuffer,
  SAC,
  TD3,
  TD3BC,
  trainOffline,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { scratch } from '../support/helpers.js';
import { coin, oneStep, probe, replayTrainedOn, VALUE_PROBES } from '../support/probes.js';

const box = new Box({ low: [10, -0.7], high: [30, 0.1] });
const SUPPORT = { vMin: -3, vMax: 3, numAtoms: 13 };

describe.each([1, 2])('on probe tasks, seed %i', (seed) => {
  describe.each([
    ['DQN', DQN, new Discrete(2), { double: false }],
    [
      'double dueling 3-step DQN with scaled rewards',
      DQN,
      new Discrete(2),
      { dueling: true, nStep: 3, normalizeRewards: true },
    ],
    ['RainbowDQN', RainbowDQN, new Discrete(2), SUPPORT],
    ['DDPG', DDPG, box, {}],
    ['TD3', TD3, box, {}],
    ['SAC at a low temperature', SAC, box, { alpha: 1e-3, tuneAlpha: false }],
  ])('%s', (_, algorithm, actionSpace, hp) => {
    it.each(VALUE_PROBES)('$name', async ({ start, step, maxEpisodeSteps, values }) => {
      const agent = await replayTrainedOn(algorithm, probe({ actionSpace, start, step }), {
        seed,
        hp: { gamma: 0.5, ...hp },
        maxEpisodeSteps,
      });
      expect([agent.value([-1]), agent.value([1])]).toBeAllClose(values, { absolute: 0.15 });
    });
  });

  it.each([
    ['DDPG', DDPG, { ouNoise: true, explNoise: 0.4 }],
    ['TD3', TD3, { explNoise: 0.4 }],
    ['SAC', SAC, { alpha: 0.1 }],
  ])('%s learns actions inside asymmetric bounds', async (_, algorithm, hp) => {
    const reward = ([a, b], { side }) => {
      if (a < 10 || a > 30 || b < -0.7 || b > 0.1) throw new Error(`out of bounds: ${a}, ${b}`);
      return -(((a - (side ? 25 : 15)) / 5) ** 2) + 2 * b;
    };
    const agent = await replayTrainedOn(algorithm, oneStep(box, reward), { seed, hp, steps: 4000, learningDelay: 400 });
    const [left, right] = agent.actBatch([[-1], [1]]);
    expect([left[0], right[0]]).toBeAllClose([15, 25], { absolute: 2 });
    expect([left[1], right[1]]).toBeAllClose([0.1, 0.1], { absolute: 0.1 });
  });

  it.each([
    ['DQN', DQN, { double: false }],
    ['double DQN', DQN, {}],
    ['RainbowDQN', RainbowDQN, SUPPORT],
  ])('%s keeps masked actions out of its exploration and its targets', async (_, algorithm, hp) => {
    // In state 1, action 1 pays 3, but it is legal only when the episode starts there. So state −1 is worth 0.5 × 1.
    const task = probe({
      start: coin,
      step(action, { side, time }) {
        if (side === 0 && time === 1) return { observation: [1], reward: 0, info: { actionMask: [1, 0] } };
        if (side === 0 && action === 1) throw new Error('illegal action');
        return { observation: [0], reward: action === 1 ? 3 : 1, terminated: true };
      },
    });
    const agent = await replayTrainedOn(algorithm, task, { seed, hp: { gamma: 0.5, nStep: 1, ...hp }, epsEnd: 0.5 });
    expect([agent.value([-1]), agent.value([1])]).toBeAllClose([0.5, 3], { absolute: 0.15 });
    expect([agent.act([1]), agent.act([1], { actionMask: [1, 0] })]).toEqual([1, 0]);
  });
});

describe('offline', () => {
  async function trained(algorithm, actionSpace, hp, act, reward) {
    const env = await makeEnv(oneStep(actionSpace, () => 0));
    const random = new Random(1);
    const actions = Array.from({ length: 500 }, () => act(random));
    const dataset = {
      observations: actions.map(() => [1]),
      actions,
      rewards: actions.map(reward),
      terminals: actions.map(() => true),
    };
    const pop = createPopulation(algorithm, { env, size: 1, seed: 1, net: { hidden: [24] }, hp: { lr: 3e-3, ...hp } });
    return (await trainOffline({ env, pop, dataset, maxSteps: 1500, workers: 0, verbose: false })).elite;
  }

  it('CQN takes the best action of the dataset, and not an unseen one whose value was never brought down', async () => {
    const choose = async (cqlAlpha) =>
      (
        await trained(
          CQN,
          new Discrete(3),
          { cqlAlpha },
          (random) => random.integer(2),
          (action) => action - 6,
        )
      ).act([1]);
    expect(await choose(1)).toBe(1);
    expect(await choose(0)).toBe(2);
  });

  it('TD3BC imitates with alpha 0, and otherwise leans towards the better actions', async () => {
    const space = new Box({ low: [0], high: [10] });
    const choose = async (alpha) =>
      (
        await trained(
          TD3BC,
          space,
          { alpha },
          (random) => [random.uniform(0, 6)],
          ([a]) => 10 + a,
        )
      ).act([1])[0];
    expect(await choose(0)).toBeCloseTo(3, 0);
    expect(await choose(1)).toBeGreaterThan(3.5);
  });
});

it("SAC's temperature brings the entropy to its target", async () => {
  for (const targetEntropy of [-1, 0]) {
    let metrics = null;
    const onGeneration = ({ members }) => {
      metrics = members[0].metrics;
    };
    const task = oneStep(new Box({ low: [-1], high: [1] }), ([a]) => -10 * a * a);
    await replayTrainedOn(SAC, task, {
      seed: 1,
      hp: { targetEntropy, lr: 0.01 },
      steps: 6000,
      evoSteps: 2000,
      onGeneration,
    });
    expect(metrics.entropy).toBeCloseTo(targetEntropy, 0.7);
  }
});

describe('exploration', () => {
  async function actions(algorithm, actionSpace, hp, options, length = Infinity) {
    const task = probe({
      actionSpace,
      start: coin,
      step: (_, { time }) => ({ observation: [0], reward: 0, terminated: time === length }),
    });
    const env = task();
    const [member] = createPopulation(algorithm, { env, size: 1, seed: 1, net: { hidden: [] }, hp });
    const [name, weights] = Object.entries(member.weights())[0];
    const agent = member.clone({ weights: { [name]: weights.fill(0) } });
    const taken = [];
    for (let step = 0; step < 6000; step++) taken.push((await collectTransitions(agent, env, options)).actions[0]);
    return taken;
  }
  const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const correlation = (x) =>
    meanOf(x.slice(1).map((value, i) => value * x[i])) / meanOf(x.map((value) => value * value));
  const line = new Box({ low: [-10], high: [10] });

  it('Gaussian noise is scaled by the bounds and has no memory', async () => {
    const taken = await actions(TD3, line, {}, {});
    expect([Math.sqrt(meanOf(taken.map((a) => a * a))), correlation(taken)]).toBeAllClose([1, 0], { absolute: 0.05 });
  });

  it('Ornstein-Uhlenbeck noise is correlated within an episode, and not across episodes', async () => {
    expect(correlation(await actions(DDPG, line, { ouNoise: true, theta: 0.2 }, {}))).toBeCloseTo(0.8, 1);
    expect(correlation(await actions(DDPG, line, { ouNoise: true, theta: 0.2 }, {}, 1))).toBeCloseTo(0, 1);
  });

  it('noise does not carry over to an environment that has no open episode', async () => {
    const task = probe({ actionSpace: line, start: coin, step: () => ({ observation: [0], reward: 0 }) });
    const [agent] = createPopulation(DDPG, { env: task(), size: 1, seed: 1, hp: { ouNoise: true, theta: 0.01 } });
    const taken = [];
    for (let step = 0; step < 500; step++) taken.push((await collectTransitions(agent, task())).actions[0]);
    expect(Math.abs(correlation(taken.map((action) => action - meanOf(taken))))).toBeLessThan(0.2);
  });

  it.each([1, 20])(
    'epsilon is the share of random actions, when they are held for up to %i steps',
    async (randomHold) => {
      const taken = await actions(DQN, new Discrete(100), { randomHold }, { epsilon: 0.3 });
      expect(meanOf(taken.map((action) => Number(action !== 0)))).toBeCloseTo(0.3, 1);
      const repeats = meanOf(taken.slice(1).map((action, i) => Number(action !== 0 && action === taken[i])));
      expect(repeats).toBeCloseTo(randomHold === 1 ? 0 : 0.22, 1);
    },
  );
});

it.each([
  ['RainbowDQN', RainbowDQN, 'CartPole-v1', SUPPORT],
  ['TD3', TD3, 'Pendulum-v1', {}],
  ['SAC', SAC, 'Pendulum-v1', {}],
])('after each kind of mutation, %s still trains, moves its targets and round-trips', async (_, algorithm, id, hp) => {
  const env = await makeEnv(id, { numEnvs: 16 });
  let [agent] = createPopulation(algorithm, {
    env,
    size: 1,
    seed: 1,
    net: { hidden: [8], activation: 'tanh' },
    hp: { ...hp, lr: 0.01, tau: 0.5 },
    search: { gamma: { min: 0.9, max: 0.999 } },
  });
  const memory = new ReplayBuffer({ capacity: 256 });
  for (let step = 0; step < 16; step++) memory.add(await collectTransitions(agent, env));
  const path = join(scratch(), 'agent.safetensors');
  for (const kind of [
    { architecture: 1, newLayer: 0 },
    { architecture: 1, newLayer: 1 },
    { parameters: 1 },
    { hyperparameters: 1 },
  ]) {
    const [mutant] = new Mutations({
      none: 0,
      architecture: 0,
      parameters: 0,
      hyperparameters: 0,
      mutateElite: true,
      ...kind,
    }).mutate([agent]);
    await mutant.save(path);
    agent = await loadAgent(path);
    expect(agent.state).toEqual(mutant.state);
    for (let update = 0; update < 8; update++) await agent.learn(memory.sample(64));
    for (const [name, { weights, target }] of Object.entries(agent.state.networks)) {
      const before = mutant.state.networks[name];
      expect(
        weights.filter((value, i) => value === before.weights[i]),
        `${mutant.mutation}, ${name}`,
      ).toHaveLength(0);
      if (target) expect(target.filter((value, i) => value === before.target[i])).toHaveLength(0);
    }
  }
});

it('TD3 moves its actor and its targets only once in policyFreq updates, by the share tau', async () => {
  const env = await makeEnv('Pendulum-v1', { numEnvs: 16 });
  const [agent] = createPopulation(TD3, { env, size: 1, seed: 1, net: { hidden: [8] }, hp: { tau: 0.25 } });
  const memory = new ReplayBuffer({ capacity: 16 });
  memory.add(await collectTransitions(agent, env));
  const before = structuredClone(agent.state.networks);
  const { actor, critic2 } = agent.state.networks;
  expect(Object.keys(await agent.learn(memory.sample(8)))).toEqual(['criticLoss', 'meanQ']);
  expect([actor.weights, critic2.target]).toEqual([before.actor.weights, before.critic2.target]);
  await agent.learn(memory.sample(8));
  expect(actor.weights).not.toEqual(before.actor.weights);
  expect(critic2.target).toBeAllClose(
    before.critic2.target.map((value, i) => 0.75 * value + 0.25 * critic2.weights[i]),
    { absolute: 1e-7 },
  );
});
