// Images, memory and teams against PyTorch, which is given the environments' own records and none of Finch's columns.
import {
  Box,
  collectRollouts,
  collectTransitions,
  createPopulation,
  Dict,
  Discrete,
  IPPO,
  MADDPG,
  MATD3,
  MultiAgentReplayBuffer,
  Mutations,
  PPO,
  Random,
} from 'finch-rl';
import { expect, it } from 'vitest';
import { criticColumns } from '#src/agent/learning/advantages.js';
import { fileOf, runReference, watchLearning } from './pytorch.js';
import { NUM_ENVS, recordedEnv } from './recorded-env.js';

const STEPS = 23;
const EARLIER_STEPS = 3;
const vector = (size) => new Box({ low: -3, high: 9, shape: [size] });
const bytes = (...shape) => new Box({ low: 0, high: 255, shape, dtype: 'uint8' });
const alone = (observationSpace) => ({ solo: { observationSpace, actionSpace: new Discrete(4) } });
const cnn = (padding, kernels, strides) => ({ cnn: { channels: [5, 6], kernels, strides, padding } });

/** `b` is terminated and `c` truncated while others go on. `a` and `c` have the same spaces. */
const team = (actionSpace, otherActions) => ({
  a: { observationSpace: vector(3), actionSpace, leaves: [5, 7] },
  b: {
    observationSpace: new Dict({ eye: bytes(2, 6, 5), kind: new Discrete(3) }),
    actionSpace: otherActions,
    leaves: [2, 4],
    chance: 1,
  },
  c: { observationSpace: vector(3), actionSpace, leaves: [2, 4], chance: 0 },
});

function mutated(agent, wanted) {
  const mutations = new Mutations({ none: 0, parameters: 0, hyperparameters: 0, newLayer: 0.4, mutateElite: true });
  for (let tries = 0; tries < 200; tries++) {
    const [mutant] = mutations.mutate([agent]);
    if (mutant.state.mutation === wanted) return mutant;
  }
  throw new Error(`No mutation was "${wanted}"`);
}

async function onPolicyCase({
  agents,
  algorithm = undefined,
  net = {},
  hp = {},
  mutations = [],
  frameStack = undefined,
}) {
  const { env: practice } = await recordedEnv(agents, frameStack);
  const settings = {
    lr: 5e-3,
    entCoef: 0.05,
    gamma: 0.9,
    gaeLambda: 0.8,
    batchSize: 40,
    normalizeRewards: false,
    ...hp,
  };
  const [founder] = createPopulation(algorithm ?? PPO, {
    env: practice,
    size: 1,
    seed: 1,
    net: { hidden: [11], ...net },
    hp: settings,
  });
  // Trained after the mutations, so that the weights they add are not zeros.
  const agent = mutations.reduce(mutated, founder);
  for (let round = 0; round < 2; round++) await agent.learn(await collectRollouts(agent, practice, 60));

  // The rollout starts in the middle of episodes, with memories from the one before.
  const { env, records } = await recordedEnv(agents, frameStack);
  await collectRollouts(agent, env, EARLIER_STEPS * NUM_ENVS);
  const rollout = await collectRollouts(agent, env, STEPS * NUM_ENVS);
  const { value, ...estimates } = criticColumns(agent.learner, rollout);
  const columns = {
    ...estimates,
    value: value.subarray(0, estimates.advantage.length),
    logProb: rollout.outputs.logProb,
  };
  const random = new Random(2);
  const logProb = columns.logProb.map((exact) => exact + 0.3 * random.normal());
  const file = await fileOf(agent);
  const [{ data, outputs }] = await watchLearning(agent, { ...rollout, outputs: { ...rollout.outputs, logProb } });

  // The disturbed log-probabilities also tell which rows the minibatch's sequences start at.
  const [count, length] = [Object.keys(agents).length, agent.hp.recurrent ? agent.hp.maxSeqLen : 1];
  const starts = Array.from(
    { length: data.logProb.length / count / length },
    (_, i) => logProb.indexOf(data.logProb[i * count]) / count,
  );
  const flags = (key) =>
    starts.flatMap((row) => Array.from({ length: length - 1 }, (_, t) => rollout[key][row + t * NUM_ENVS]));
  if (length > 1) for (const key of ['terminated', 'truncated']) expect(flags(key), key).toContain(1);
  const request = { file, records: records(), skip: EARLIER_STEPS, starts, length, logProb };
  return { request, actual: { ...outputs, ...columns } };
}

async function replayCase({ agents, algorithm, hp = {} }) {
  const { env, records } = await recordedEnv(agents);
  const [agent] = createPopulation(algorithm, {
    ...{ env, size: 1, seed: 1, net: { hidden: [19, 12], ...cnn('same', [3, 3], [1, 2]) } },
    hp: { lr: 0.01, gamma: 0.9, tau: 0.1, gumbelTemperature: 0.7, outputPenalty: 0.05, policyFreq: 1, ...hp },
  });
  const memory = new MultiAgentReplayBuffer({ capacity: 200 });
  for (let round = 0; round < STEPS; round++) {
    memory.add(await collectTransitions(agent, env, { epsilon: 0.3 }));
    await agent.learn(memory.sample(16));
  }
  const batch = memory.sample(75);
  const [critic, actor] = await watchLearning(agent, batch);

  // The sum of a step's random rewards tells which step a row is.
  const total = (step) => Math.fround(Object.keys(step).reduce((sum, id) => sum + step[id].reward, 0));
  const steps = Array.from(batch.rewards, (reward) =>
    records()
      .flat()
      .find((step) => total(step) === reward),
  );
  for (const isRare of [({ b }) => b?.terminated, ({ c }) => c?.truncated, ({ b, c }) => !b && !c])
    expect(steps.some(isRare)).toBe(true);
  const request = { file: await fileOf(agent), steps, noise: [...critic.noise, ...actor.noise] };
  return { request, actual: { ...critic.outputs, ...actor.outputs } };
}

/** All cases go to one Python process, because importing PyTorch takes longer than they do. */
async function compare(script, build, cases) {
  const built = [];
  for (const [label, settings] of Object.entries(cases)) built.push({ label, ...(await build(settings)) });
  const answers = runReference(
    script,
    built.map(({ request }) => request),
  );
  for (const [i, { label, actual }] of built.entries()) {
    for (const [name, values] of Object.entries<number[]>(answers[i])) {
      // Null stands for an agent that is absent.
      const known = (_, at) => values[at] !== null;
      const where = `${label}: ${name}`;
      expect(actual[name]?.length, where).toBe(values.length);
      expect(
        values.some((value) => Math.abs(value) > 1e-3),
        where,
      ).toBe(true);
      const check = () => expect(actual[name].filter(known)).toBeAllClose(values.filter(known), { absolute: 5e-6 });
      // A custom matcher's own failure would not name the case.
      expect(check, where).not.toThrow();
    }
  }
}

it("PPO's outputs, losses and gradients through CNNs agree with PyTorch", () => {
  const mutations = ['add convolution', 'larger kernel'];
  const parts = {
    a: vector(3),
    b: bytes(2, 7, 8),
    c: new Discrete(3),
    d: new Box({ low: -1, high: 3, shape: [6, 9, 3] }),
  };
  return compare('rollout_reference.py', onPolicyCase, {
    'channels first, same': { agents: alone(bytes(3, 8, 11)), net: cnn('same', [4, 3], [2, 2]) },
    'channels last, valid': { agents: alone(bytes(12, 9, 3)), net: cnn('valid', [3, 2], [2, 1]) },
    'stacked, channels first': { agents: alone(bytes(2, 9, 10)), net: cnn('valid', [4, 3], [1, 2]), frameStack: 3 },
    'stacked, channels last': { agents: alone(bytes(7, 6, 2)), net: cnn('same', [2, 3], [1, 2]), frameStack: 3 },
    'mutated, same': { agents: alone(bytes(3, 8, 7)), net: cnn('same', [3, 4], [2, 2]), mutations },
    'mutated, valid': { agents: alone(bytes(9, 10, 1)), net: cnn('valid', [3, 3], [1, 2]), mutations },
    'two images, a vector and a choice': { agents: alone(new Dict(parts)), net: cnn('same', [3, 3], [1, 2]) },
  });
});

it("recurrent PPO's and IPPO's values, advantages, losses and gradients agree with PyTorch", () => {
  const recurrent = { recurrent: true, maxSeqLen: 5 };
  // Unbounded, so that the environment records the actions as they were sampled.
  const agents = team(new Discrete(3), new Box({ low: -Infinity, high: Infinity, shape: [2] }));
  const net = cnn('same', [3, 3], [1, 2]);
  return compare('rollout_reference.py', onPolicyCase, {
    LSTM: { agents: alone(vector(5)), net: { lstm: 7 }, hp: recurrent },
    'CNN and widened LSTM': {
      agents: alone(new Dict({ a: bytes(2, 6, 7), b: vector(2) })),
      net: { ...net, lstm: 7 },
      hp: recurrent,
      mutations: ['widen LSTM'],
    },
    IPPO: { algorithm: IPPO, agents, net },
    'shared IPPO': { algorithm: IPPO, agents, net, hp: { shareParameters: true } },
    'shared recurrent IPPO': {
      algorithm: IPPO,
      agents,
      net: { ...net, lstm: 7 },
      hp: { shareParameters: true, ...recurrent },
    },
  });
});

it("MADDPG's and MATD3's losses and gradients agree with PyTorch", () => {
  const box = new Box({ low: [-1, 0], high: [3, 1] });
  const [discrete, continuous] = [team(new Discrete(3), new Discrete(4)), team(box, vector(1))];
  const hp = { policyNoise: 0.6 };
  return compare('maddpg_reference.py', replayCase, {
    'discrete MADDPG': { algorithm: MADDPG, agents: discrete },
    'continuous MADDPG': { algorithm: MADDPG, agents: continuous },
    'mixed MATD3': { algorithm: MATD3, agents: team(new Discrete(3), box), hp },
    'continuous MATD3': { algorithm: MATD3, agents: continuous, hp },
  });
});
