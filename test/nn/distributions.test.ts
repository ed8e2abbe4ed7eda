import { Box, createPopulation, Discrete, MultiBinary, MultiDiscrete, makeEnv, PPO } from 'finch-rl';
import { expect, it } from 'vitest';
import { probe } from '../support/probes.js';

const ROWS = 20_000;

/** Samples from a policy whose outputs are the given biases. */
async function draw(actionSpace, parameters) {
  const env = await makeEnv(probe({ actionSpace }));
  const [agent] = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [] } });
  const actor = new Float32Array(agent.weights().actor.length);
  actor.set(parameters, actor.length - parameters.length);
  return agent.clone({ weights: { actor } }).explore(new Float32Array(ROWS)).outputs;
}

it.each([
  [new Discrete(4), [0, 1, -1, 0.5]],
  [new MultiDiscrete([2, 3]), [0, 1, -1, 0.5, 0]],
  [new MultiBinary(3), [0, 1, -1]],
])('samples each action of %s as often as its log-probability says', async (space, logits) => {
  const { action, logProb } = await draw(space, logits);
  const seen = new Map();
  for (let row = 0; row < ROWS; row++) {
    const key = action.subarray(row * space.size, (row + 1) * space.size).join();
    seen.set(key, { share: (seen.get(key)?.share ?? 0) + 1 / ROWS, probability: Math.exp(logProb[row]) });
  }
  const rows = [...seen.values()];
  expect(rows.map((row) => row.share)).toBeAllClose(
    rows.map((row) => row.probability),
    { absolute: 0.012 },
  );
  expect(rows.reduce((sum, row) => sum + row.probability, 0)).toBeCloseTo(1, 5);
});

it('samples a Gaussian with its mean, deviation and density', async () => {
  const { action, logProb } = await draw(new Box({ low: -1, high: 1, shape: [1] }), [0.3, Math.log(2)]);
  const mean = action.reduce((sum, a) => sum + a) / ROWS;
  expect(mean).toBeCloseTo(0.3, 1);
  expect(Math.sqrt(action.reduce((sum, a) => sum + (a - mean) ** 2, 0) / ROWS)).toBeCloseTo(2, 1);
  expect(logProb).toBeAllClose(
    action.map((a) => -((a - 0.3) ** 2) / 8 - Math.log(2 * Math.sqrt(2 * Math.PI))),
    { absolute: 1e-5 },
  );
});
