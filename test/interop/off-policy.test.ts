import {
  Box,
  CQN,
  collectTransitions,
  createPopulation,
  DDPG,
  Discrete,
  DQN,
  makeEnv,
  PrioritizedReplayBuffer,
  RainbowDQN,
  Random,
  SAC,
  TD3,
  TD3BC,
} from 'finch-rl';
import { expect, it } from 'vitest';
import { ReplayUpdater, traceReplayBatch } from '#src/agent/learning/replay-update.js';
import { probe } from '../support/probes.js';
import { askPyTorch, lossAndGradients } from './pytorch.js';

const ROWS = 53;
const discrete = new Discrete(4);
const box = new Box({ low: [-1, 0], high: [3, 1] });

it.each([
  ['DQN', DQN, discrete, { double: false }],
  ['double dueling DQN with the Huber loss', DQN, discrete, { dueling: true, huberDelta: 1 }],
  ['CQN', CQN, discrete, { cqlAlpha: 0.7 }],
  ['RainbowDQN', RainbowDQN, discrete, { vMin: -2, vMax: 5, numAtoms: 11 }],
  ['DDPG', DDPG, box, {}],
  ['TD3', TD3, box, { policyNoise: 0.6 }],
  ['TD3BC', TD3BC, box, {}],
  ['SAC', SAC, box, {}],
])("%s's losses, priorities and gradients agree with PyTorch", async (_, algorithm, actionSpace, hp) => {
  const observationSpace = new Box({ low: -3, high: 9, shape: [5] });
  const mask = (random) => (actionSpace === discrete && random.integer(2) ? [0, 1, 0, 1] : undefined);
  const look = ({ random }) => ({ observation: observationSpace.sample(random), info: { actionMask: mask(random) } });
  const step = (action, episode) => ({
    ...look(episode),
    reward: [action].flat()[0] - 1,
    terminated: episode.random.integer(5) === 0,
  });
  const env = await makeEnv(probe({ observationSpace, actionSpace, start: look, step }), {
    numEnvs: 5,
    maxEpisodeSteps: 6,
  });

  // Trained a little, so that targets, priorities and statistics have left their starting values.
  const [agent] = createPopulation(algorithm, {
    env,
    size: 1,
    seed: 1,
    net: { hidden: [19, 12] },
    hp: { lr: 0.01, gamma: 0.9, ...hp },
  });
  const memory = new PrioritizedReplayBuffer({ capacity: 200, nStep: 3 });
  for (let round = 0; round < 30; round++) {
    memory.add(await collectTransitions(agent, env, { epsilon: 0.5 }));
    await agent.learn(memory.sample(32));
  }
  const { size: _size, nStep: _nStep, ...batch } = memory.sample(ROWS);
  expect(new Set(batch.lengths).size).toBe(3);
  const columns = new ReplayUpdater(agent.learner, { ...batch, size: ROWS, nStep: 3 }).prepare();

  const [actual, losses] = [{}, {}];
  for (const [name, { trains = ['q'] }] of Object.entries(algorithm.definition.losses)) {
    // The same stream gives the noise that the loss is about to draw, in the order of its operands.
    const random = new Random(agent.learner.random.getState());
    let sizes = [];
    const trace = (tracer) => {
      const { input } = tracer.operands;
      tracer.operands.input = (operand, shape) => {
        if (operand.startsWith('normal/')) sizes = [...sizes, shape.reduce((a, b) => a * b)];
        return input.call(tracer.operands, operand, shape);
      };
      return traceReplayBatch(tracer, ROWS);
    };
    const outputs = lossAndGradients(agent, name, trace, columns);
    actual[name] = { loss: outputs[`${name}Loss`], ...outputs };
    losses[name] = { trains, noise: sizes.map((length) => Float32Array.from({ length }, () => random.normal())) };
  }
  const expected = await askPyTorch('replay_reference.py', agent, { batch, losses });
  for (const name of Object.keys(losses)) {
    for (const [key, values] of Object.entries(expected[name])) {
      expect(values.some((value) => Math.abs(value) > 1e-3)).toBe(true);
      expect(actual[name][key], `${name}: ${key}`).toBeAllClose(values, { absolute: 5e-6, relative: 1e-4 });
    }
  }
});
