import {
  Box,
  collectRollouts,
  createPopulation,
  Dict,
  Discrete,
  MultiBinary,
  MultiDiscrete,
  makeEnv,
  PPO,
  Tuple,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { coin, oneStep, probe, trainedOn, VALUE_PROBES } from '../support/probes.js';

describe.each([1, 2, 3])('PPO on probe tasks, seed %i', (seed) => {
  describe.each([true, false])('with normalisation %s', (normalize) => {
    const hp = { gamma: 0.5, normalizeObservations: normalize, normalizeRewards: normalize };

    it.each(VALUE_PROBES)('$name', async ({ start, step, maxEpisodeSteps, values }) => {
      const agent = await trainedOn(probe({ start, step }), { seed, hp, maxEpisodeSteps });
      expect([agent.value([-1]), agent.value([1])]).toBeAllClose(values, { absolute: 0.05 });
    });
  });

  it('learns Discrete actions', async () => {
    const agent = await trainedOn(
      oneStep(new Discrete(3), (action, { side }) => Number(action === 2 * side)),
      { seed },
    );
    expect([agent.act([-1]), agent.act([1])]).toEqual([0, 2]);
  });

  it('learns MultiDiscrete actions', async () => {
    const reward = ([a, b], { side }) => Number(a === side) + Number(b === 3 - side);
    const agent = await trainedOn(oneStep(new MultiDiscrete([2, 4]), reward), { seed });
    expect(agent.actBatch([[-1], [1]])).toEqual([
      [0, 3],
      [1, 2],
    ]);
  });

  it('learns MultiBinary actions', async () => {
    const reward = ([a, b, c], { side }) => Number(a === side) + Number(b !== side) + c;
    const agent = await trainedOn(oneStep(new MultiBinary(3), reward), { seed });
    expect(agent.actBatch([[-1], [1]])).toEqual([
      [0, 1, 1],
      [1, 0, 1],
    ]);
  });

  it('learns Box actions inside asymmetric bounds', async () => {
    const reward = ([a, b], { side }) => {
      if (a < 10 || a > 30 || b < -0.7 || b > 0.1) throw new Error(`out of bounds: ${a}, ${b}`);
      return -(((a - (side ? 26 : 15)) / 10) ** 2) + b;
    };
    const agent = await trainedOn(oneStep(new Box({ low: [10, -0.7], high: [30, 0.1] }), reward), { seed });
    const [left, right] = agent.actBatch([[-1], [1]]);
    expect([left[0], right[0]]).toBeAllClose([15, 26], { absolute: 1.5 });
    expect([left[1], right[1]]).toBeAllClose([0.1, 0.1], { absolute: 0.05 });
  });

  it.each([
    [
      new Discrete(3),
      [
        [1, 1, 0],
        [1, 0, 1],
      ],
      [1, 2],
    ],
    [
      new MultiDiscrete([2, 3]),
      [
        [1, 0, 1, 1, 0],
        [1, 1, 1, 1, 1],
      ],
      [
        [0, 1],
        [1, 2],
      ],
    ],
    [
      new MultiBinary(2),
      [
        [1, 0],
        [0, 1],
      ],
      [
        [1, 0],
        [0, 1],
      ],
    ],
  ])('explores and learns only legal actions of %s', async (space, masks, best) => {
    const reward = (action, { side }) => {
      const parts = [action].flat();
      if (
        parts.some((part, i) => part > [best[side]].flat()[i]) ||
        (space.kind === 'Discrete' && !masks[side][action])
      ) {
        throw new Error(`illegal action ${action}`);
      }
      return parts.reduce((sum, part) => sum + part, 0);
    };
    const start = (episode) => ({ ...coin(episode), info: { actionMask: masks[episode.side] } });
    const agent = await trainedOn(oneStep(space, reward, start), { seed });
    expect(agent.actBatch([[-1], [1]], { actionMasks: masks })).toEqual(best);
  });

  it('learns from nested observations with discrete parts', async () => {
    const observationSpace = new Dict({
      room: new Discrete(3),
      rest: new Tuple([new MultiBinary(1), new Box({ low: 0, high: 1e4, shape: [1] })]),
    });
    const see = (room, flag) => ({ room, rest: [[flag], [5000]] });
    const task = probe({
      observationSpace,
      start(episode) {
        Object.assign(episode, { room: episode.random.integer(3), flag: episode.random.integer(2) });
        return { observation: see(episode.room, episode.flag) };
      },
      step: (action, { room, flag }) => ({
        observation: see(0, 0),
        reward: Number(action === Number(room === 1 && flag === 1)),
        terminated: true,
      }),
    });
    const agent = await trainedOn(task, { seed });
    expect(agent.actBatch([see(0, 1), see(1, 1), see(2, 1), see(1, 0)])).toEqual([0, 1, 0, 0]);
  });
});

describe('PPO', () => {
  const make = async (id, hp, numEnvs = 4) => {
    const env = await makeEnv(id, { numEnvs });
    return { env, agent: createPopulation(PPO, { env, size: 1, seed: 1, hp })[0] };
  };

  it.each(['CartPole-v1', 'Pendulum-v1'])(
    'starts each rollout of %s at a ratio of 1, normalisers included',
    async (id) => {
      const { env, agent } = await make(id, { batchSize: 256, updateEpochs: 1, lr: 0.01, clipCoef: 1e-5 });
      for (let round = 0; round < 4; round++) {
        const { approxKl, clipFraction } = await agent.learn(await collectRollouts(agent, env, 256));
        expect([approxKl, clipFraction]).toBeAllClose([0, 0], { absolute: 1e-7 });
      }
      expect(agent.state.observationStats.count).toBe(1024);
    },
  );

  it.each([65, 1])('stays finite with a rollout of %i rows and minibatches of 64', async (rows) => {
    const { env, agent } = await make('CartPole-v1', { batchSize: 64 }, 1);
    const metrics = await agent.learn(await collectRollouts(agent, env, rows));
    expect(Object.values(metrics).every(Number.isFinite)).toBe(true);
    expect(agent.weights().actor.every(Number.isFinite)).toBe(true);
  });

  it('stays finite when all advantages are equal', async () => {
    const task = probe({
      start: () => ({ observation: [0] }),
      step: () => ({ observation: [0], reward: 0, terminated: true }),
    });
    expect((await trainedOn(task, { seed: 1, rounds: 3 })).weights().actor.every(Number.isFinite)).toBe(true);
  });

  it('takes one step per minibatch, and fewer once targetKl is passed', async () => {
    const updates = async (hp) => {
      const { env, agent } = await make('CartPole-v1', { batchSize: 32, updateEpochs: 5, lr: 0.01, ...hp });
      await agent.learn(await collectRollouts(agent, env, 128));
      return agent.state.networks.actor.updates;
    };
    expect(await updates({})).toBe(20);
    expect(await updates({ targetKl: 1e-6 })).toBe(2);
  });

  it('starts from the standard deviation that actionStdInit gives', async () => {
    const { agent } = await make('Pendulum-v1', { actionStdInit: -2 });
    const actions = agent.actBatch(new Float32Array(3 * 4000), { deterministic: false });
    const deviation = Math.sqrt(actions.reduce((sum, a) => sum + a * a, 0) / actions.length);
    expect(deviation).toBeCloseTo(2 * Math.exp(-2), 1);
  });
});
