import { collectRollouts, createPopulation, defineAlgorithm, evaluate, makeEnv, PPO, SAC, tf } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { addObservations, createObservationStats } from '#src/agent/member/normalizers.js';
import Signs from '../modules/envs.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 4 });

describe('createPopulation', () => {
  it('starts member 0 from hp, samples the others, and leaves fixed values alone', () => {
    const search = { lr: { min: 1e-6, max: 1e-2 } };
    const pop = createPopulation(PPO, {
      env,
      size: 200,
      seed: 1,
      net: { hidden: [2] },
      hp: { lr: 5e-3, batchSize: 32 },
      search,
    });
    expect(pop[0].hp).toEqual({ ...PPO.defaults, lr: 5e-3, batchSize: 32 });
    expect(new Set(pop.map(({ hp }) => hp.batchSize))).toEqual(new Set([32]));
    expect(pop[0].search).not.toHaveProperty('batchSize');
    expect(new Set(pop.map(({ hp }) => hp.updateEpochs))).toEqual(new Set([3, 4, 5, 6, 7, 8, 9, 10]));
    const rates = pop.map(({ hp }) => hp.lr);
    expect(rates.every((lr) => lr >= 1e-6 && lr <= 1e-2)).toBe(true);
    // Log-uniform puts half below 1e-4; uniform would put one in a hundred there.
    expect(rates.filter((lr) => lr < 1e-4).length / 200).toBeCloseTo(0.5, 0.7);
  });

  it('depends on the seed alone', () => {
    const weights = (seed) => createPopulation(PPO, { env, size: 2, seed }).map((agent) => agent.weights());
    expect(weights(1)).toEqual(weights(1));
    expect(weights(1)[0]).not.toEqual(weights(2)[0]);
    expect(weights(1)[0]).not.toEqual(weights(1)[1]);
  });

  it.each([
    [{ hp: { batch_size: 8 } }, /in hp, unknown key "batch_size". Did you mean "batchSize"/],
    [{ hp: { gamma: 1.5 } }, /hp.gamma must be at most 1, got 1.5/],
    [{ hp: { lr: Number.NaN } }, /hp.lr must be a finite number/],
    [{ hp: { lr: '1e-3' } }, /hp.lr must be a finite number, got '1e-3'/],
    [{ hp: { lr: 1 }, search: { lr: { min: 0.1, max: 0.2 } } }, /outside its search range/],
    [{ search: { lr: { min: 2, max: 1 } } }, /min above its max/],
    [{ search: { normalizeRewards: { min: 0, max: 1 } } }, /cannot be searched/],
    [{ net: { activation: 'swish' } }, /net.activation must be one of/],
    [{ net: { hidden: [64], maxWidth: 32 } }, /maxWidth 32/],
    [{ size: 0 }, /size must be at least 1/],
    [{ env: 'CartPole-v1' }, /await makeEnv\('CartPole-v1'\)/],
    [{ env: makeEnv('CartPole-v1') }, /env is a promise/],
  ])('refuses %o', (options, message) => expect(() => createPopulation(PPO, { env, ...options })).toThrow(message));
});

it('lr sets every rate of an algorithm that has several, in a population and in a clone', async () => {
  const [agent] = createPopulation(SAC, {
    env: await makeEnv('Pendulum-v1'),
    size: 1,
    hp: { lr: 0.01, lrActor: 0.02 },
  });
  expect(agent.hp).toMatchObject({ lrActor: 0.02, lrCritic: 0.01 });
  expect(agent.clone({ hp: { lr: 0.5 } }).hp).toMatchObject({ lrActor: 0.5, lrCritic: 0.5 });
});

describe('an agent', () => {
  const make = () => createPopulation(PPO, { env, size: 1, seed: 1 })[0];

  it('acts alike on one observation, a list and a flat batch', async () => {
    const pendulum = await makeEnv('Pendulum-v1', { numEnvs: 5 });
    const [agent] = createPopulation(PPO, { env: pendulum, size: 1, seed: 1 });
    const flat = pendulum.reset({ seed: 1 }).observations;
    const list = Array.from({ length: 5 }, (_, row) => flat.slice(3 * row, 3 * row + 3));
    const single = list.map((observation) => agent.player().act(observation));
    expect(agent.actBatch(list)).toEqual(single);
    expect([...agent.actBatch(flat)]).toEqual(single.flat());
    expect(new Set(single.flat()).size).toBe(5);
  });

  it('refuses a wrong observation, mask, option or batch', async () => {
    const agent = make();
    expect(() => agent.act([1, 2])).toThrow(/observation has 2 values/);
    expect(() => agent.act([0, 0, Number.NaN, 0])).toThrow(/observation\[2\]/);
    expect(() => agent.act([0, 0, 0, 0], { actionMask: [0, 0] })).toThrow(/no legal action/);
    expect(() => agent.act([0, 0, 0, 0], { determinstic: false })).toThrow(/Did you mean "deterministic"/);
    expect(() => agent.actBatch(new Float32Array(6))).toThrow(/multiple of 4/);
    expect(() => Object.assign(agent.hp, { lr: 1 })).toThrow(TypeError);
    await expect(agent.learn(collectRollouts(agent, env, 8))).rejects.toThrow(/Expected a rollout/);
    const rollout = await collectRollouts(agent, env, 8);
    rollout.rewards[3] = Number.NaN;
    await expect(agent.learn(rollout)).rejects.toThrow(/rollout.rewards\[3\] is NaN/);
    await expect(evaluate(agent, await makeEnv('Acrobot-v1'))).rejects.toThrow(
      /observationSpace of the agent is Box.*Acrobot-v1/,
    );
  });

  it('learns exactly as its clone does, and apart from it', async () => {
    const agent = make();
    const rollout = await collectRollouts(agent, env, 256);
    const copy = agent.clone();
    await agent.learn(rollout);
    expect(copy.weights()).not.toEqual(agent.weights());
    await copy.learn(rollout);
    expect(copy.state).toEqual(agent.state);
  });

  it('is scored on the same episodes whatever numEnvs is, and is left as it was', async () => {
    const agent = make();
    const before = structuredClone(agent.state);
    const result = await evaluate(agent, env, { episodes: 7, seed: 3 });
    expect(await evaluate(agent, await makeEnv('CartPole-v1'), { episodes: 7, seed: 3 })).toEqual(result);
    expect(result.mean).toBeCloseTo(result.returns.reduce((sum, value) => sum + value) / 7);
    expect((await evaluate(agent, env, { episodes: 7, seed: 3, deterministic: false })).returns).not.toEqual(
      result.returns,
    );
    expect((await evaluate(agent, env, { episodes: 2, maxSteps: 3 })).returns).toEqual([3, 3]);
    expect(agent.state).toEqual(before);
  });
});

it('keeps the running mean and variance of observations', () => {
  const stats = createObservationStats(2);
  addObservations(stats, Float32Array.of(1, 10, 2, 10), { elements: [0, 1] });
  addObservations(stats, Float32Array.of(6, 10), { elements: [0, 1] });
  expect([...stats.mean, ...stats.variance]).toBeAllClose([3, 10, 14 / 3, 0]);
});

describe('defineAlgorithm', () => {
  const base = {
    name: 'Mine',
    kind: 'on-policy',
    networks: () => ({ net: { outputs: 2 } }),
    act: ({ nets, observation }) => ({ action: tf.argMax(nets.net(observation), 1) }),
    losses: { only: { loss: ({ nets, batch }) => tf.mean(nets.net(batch.observation)) } },
  };

  it.each([
    [{ loses: {} }, /Did you mean "losses"/],
    [{ hyperparameters: { x: { default: 2, max: 1, description: '' } } }, /default.x must be at most 1/],
    [{ losses: { only: { ...base.losses.only, lr: 'rate' } } }, /must name a numeric hyperparameter/],
    [{ losses: { only: { ...base.losses.only, trains: ['actor'] } } }, /names "actor", but the networks are net/],
    [
      { losses: { only: { loss: ({ nets, batch }) => nets.net(batch.observation) } } },
      /must be a scalar tensor, got shape \[8,2\]/,
    ],
    [{ act: ({ nets, observation }) => ({ action: nets.net(observation) }) }, /action of shape \[1, 1\]/],
    [{ act: () => ({ action: tf.randomUniform([1, 1]) }) }, /randomUniform/],
  ])('names a mistake (%#)', async (change, message) => {
    const attempt = async () => {
      const live = new Signs();
      const [agent] = createPopulation(defineAlgorithm({ ...base, ...change }), { env: live, size: 1 });
      await agent.learn(await collectRollouts(agent, live, 8));
    };
    await expect(attempt()).rejects.toThrow(message);
  });
});
