import {
  Box,
  collectRollouts,
  createPopulation,
  Dict,
  Discrete,
  MultiBinary,
  MultiDiscrete,
  Mutations,
  makeEnv,
  PPO,
  Random,
  Tuple,
} from 'finch-rl';
import { expect, it } from 'vitest';
import { traceBatch } from '#src/agent/learning/rollout-update.js';
import { probe } from '../support/probes.js';
import { askPyTorch, feed, lossAndGradients } from './pytorch.js';

const ROWS = 75;
const STEPS = 3;

it.each([
  [new Discrete(4), { activation: 'tanh' }, [1, 0, 1, 1]],
  [new MultiDiscrete([2, 3]), { activation: 'relu' }, [1, 1, 0, 1, 1]],
  [new MultiBinary(3), { activation: 'gelu', layerNorm: true }, [1, 0, 1]],
  [new Box({ low: [-1, 0], high: [3, 1] }), { activation: 'elu' }, undefined],
  [new Discrete(2), { activation: 'silu' }, undefined],
  [
    new Dict({
      steer: new Box({ low: [-1, 0], high: [3, 1] }),
      gear: new Discrete(3),
      arm: new Tuple([new MultiBinary(2), new Box({ low: [0], high: [5] }), new MultiDiscrete([2, 3])]),
    }),
    { activation: 'tanh' },
    { gear: [1, 0, 1], arm: [[0, 1], null, [1, 1, 0, 1, 1]] },
  ],
  [new Tuple([new Box({ low: [-1], high: [1] }), new Box({ low: [0, 0], high: [1, 2] })]), {}, undefined],
])("PPO's loss, gradients and Adam steps agree with PyTorch for %s and %o", async (actionSpace, net, mask) => {
  const observationSpace = new Box({ low: -3, high: 9, shape: [5] });
  const look = ({ random }) => ({
    observation: observationSpace.sample(random),
    info: { actionMask: random.integer(2) ? mask : undefined },
  });
  const firstNumber = (value) => (typeof value === 'number' ? value : firstNumber(Object.values(value)[0]));
  const step = (action, episode) => ({ ...look(episode), reward: firstNumber(action), terminated: episode.time === 7 });
  const env = await makeEnv(probe({ observationSpace, actionSpace, start: look, step }), { numEnvs: 5 });

  // A trained agent with a residual layer, so that no weight, moment or statistic has its starting value.
  const pop = createPopulation(PPO, {
    env,
    size: 1,
    seed: 1,
    net: { hidden: [19], ...net },
    hp: { lr: 3e-3, entCoef: 0.05 },
  });
  const [agent] = new Mutations({ none: 0, parameters: 0, hyperparameters: 0, newLayer: 1, mutateElite: true }).mutate(
    pop,
  );
  for (let round = 0; round < 3; round++) await agent.learn(await collectRollouts(agent, env, 200));

  const random = new Random(2);
  const noise = () => Float32Array.from({ length: ROWS }, () => random.normal());
  const { observations, actionMasks, outputs } = await collectRollouts(agent, env, ROWS);
  const batch = {
    observation: observations,
    actionMask: actionMasks,
    action: outputs.action,
    logProb: outputs.logProb.map((value) => value + 0.3 * random.normal()),
    advantage: noise(),
    return: noise(),
  };
  const expected = await askPyTorch('ppo_reference.py', agent, { batch, steps: STEPS });
  expect(expected.metrics.clipFraction[0]).toBeGreaterThan(0.2);
  expect(outputs.logProb).toBeAllClose(expected.policy.logProb, { absolute: 1e-5 });

  const trace = (tracer) => traceBatch(tracer, ROWS, { action: [ROWS, actionSpace.size], logProb: [ROWS] });
  const actual = lossAndGradients(agent, 'clipped', trace, batch);
  for (const [name, values] of Object.entries({ ...expected.metrics, ...expected.gradients })) {
    expect(actual[name], name).toBeAllClose(values, { absolute: 1e-6, relative: 1e-4 });
  }
  const update = agent.learner.program('test update', (tracer) => tracer.update('clipped', trace(tracer)));
  for (let i = 0; i < STEPS; i++) feed(update, batch);
  for (const [name, values] of Object.entries(expected.weights))
    expect(agent.weights()[name], name).toBeAllClose(values, { absolute: 5e-6 });
});
