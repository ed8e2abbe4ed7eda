import * as finch from 'finch-rl';
import { expect, it } from 'vitest';

const SEEDS = [1, 2, 3, 4, 5];

/** The unseen return of the agent that a default population returns, as a mean over the seeds. */
async function meanReturn(train, algorithm, id, options, { hp = {}, seeds = SEEDS } = {}) {
  const env = await finch.makeEnv(id, { numEnvs: 8 });
  const means = [];
  for (const seed of seeds) {
    const pop = finch.createPopulation(algorithm, { env, seed, hp });
    const { elite } = await train({ env, pop, mutation: new finch.Mutations(), verbose: false, ...options });
    means.push((await finch.evaluate(elite, env, { episodes: 100, seed: 1000 + seed })).mean);
  }
  console.log(
    `${algorithm.name} on ${id}, ${Object.keys(options)}: ${means.map((mean) => mean.toPrecision(3)).join(', ')}`,
  );
  return means.reduce((sum, mean) => sum + mean) / means.length;
}

it('a population does better on Snake than the same one without sharing, or without selection', async () => {
  const snake = (options) =>
    meanReturn(finch.trainOnPolicy, finch.PPO, 'Snake-v0', { totalSteps: 300_000, ...options });
  const evolved = await snake({});
  expect(evolved).toBeGreaterThan((await snake({ share: false })) + 2);
  expect(evolved).toBeGreaterThan((await snake({ mutation: undefined })) + 2);
});

it.each([
  ['PPO', 'Recall-v0', 0.95, finch.trainOnPolicy, 30_000, { recurrent: true }],
  ['IPPO', 'simple_speaker_listener', -30, finch.trainMultiAgentOnPolicy, 400_000, {}],
  ['MADDPG', 'simple_speaker_listener', -30, finch.trainMultiAgentOffPolicy, 120_000, {}],
  ['SAC', 'Pendulum-v1', -180, finch.trainOffPolicy, 25_000, {}],
])('members of %s that share bring %s to %d', async (name, id, threshold, train, totalSteps, hp) => {
  const mean = await meanReturn(train, Reflect.get(finch, name), id, { totalSteps }, { hp, seeds: [1, 2, 3] });
  expect(mean).toBeGreaterThanOrEqual(threshold);
});
