import {
  cloneBehavior,
  createPopulation,
  DQN,
  evaluate,
  makeEnv,
  PPO,
  recordDataset,
  SAC,
  TD3,
  TD3BC,
  trainOffline,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { HARDEST } from '../../examples/lander/game.js';
import { clone, improve, openLevel } from '../../examples/lander/train.js';

const scoreOf = async (agent, env, episodes) => (await evaluate(agent, env, { episodes, seed: 1000 })).mean;

/** The scores of one member on fixed episodes: at its start, and after each generation. */
async function curveOf(algorithm, env, from, { episodes, seed = 1, warmUp = undefined, ...options }) {
  const pop = createPopulation(algorithm, { env, size: 1, seed, from, warmUp });
  const scores = [await scoreOf(pop[0], env, episodes)];
  const train = algorithm === PPO ? trainOnPolicy : trainOffPolicy;
  const onGeneration = async ({ population }) => scores.push(await scoreOf(population[0], env, episodes));
  await train({ env, pop, evalLoop: 1, workers: 0, verbose: false, onGeneration, ...options });
  console.log(
    algorithm.name,
    'from',
    from.algorithm.name,
    `seed ${seed}:`,
    scores.map((score) => score.toFixed(2)).join(' '),
  );
  return scores;
}

describe.each([1, 2, 3, 4, 5])('the lander with seed %d', (seed) => {
  it('keeps what it cloned when PPO starts', async () => {
    const settings = { episodes: 100, seed, maxSteps: 32_768, evoSteps: 4096 };
    const [start, ...later] = await curveOf(PPO, await openLevel(0), await clone(seed), settings);
    expect(start).toBeGreaterThan(0.7);
    expect(Math.min(...later)).toBeGreaterThan(start - 0.1);
  });

  it('passes the hardest level sooner with the curriculum than without', async () => {
    const from = await clone(seed);
    const gradual = await improve(from, seed, { verbose: false });
    const direct = await improve(from, seed, { verbose: false, level: HARDEST });
    const hardest = await openLevel(HARDEST);
    for (const [name, { stopReason, steps, totalSteps, elite }] of Object.entries({ gradual, direct }))
      console.log(`seed ${seed}, ${name}:`, stopReason, steps, totalSteps, await scoreOf(elite, hardest, 100));
    expect(gradual.stopReason).toBe('target');
    expect(await scoreOf(gradual.elite, hardest, 100)).toBeGreaterThan(0.7);
    expect(gradual.steps).toBeLessThan(direct.steps);
    expect(gradual.totalSteps).toBeLessThan(direct.totalSteps);
  });
});

it('DQN keeps a cloned policy through its warm-up', async () => {
  const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
  const balance = ([x, v, angle, spin]) => Number(0.05 * x + 0.2 * v + 3 * angle + spin > 0);
  const data = await recordDataset(balance, env, { episodes: 20, seed: 1 });
  const { agent } = await cloneBehavior(createPopulation(DQN, { env, size: 1, seed: 1 })[0], data);
  const scores = await curveOf(DQN, env, agent, { episodes: 8, maxSteps: 60_000, evoSteps: 4000 });
  expect(Math.min(...scores)).toBeGreaterThan(475);
  const unguarded = await curveOf(DQN, env, agent, { episodes: 8, maxSteps: 20_000, evoSteps: 4000, warmUp: 0 });
  expect(Math.min(...unguarded)).toBeLessThan(475);
});

it('TD3 and SAC keep what TD3BC learned', async () => {
  const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
  const swingUp = ([cos, sin, spin]) => {
    const energy = spin ** 2 / 2 + 15 * (cos - 1);
    const torque = cos > 0.85 ? -10 * Math.atan2(sin, cos) - 2 * spin : -2 * energy * Math.sign(spin || 1);
    return [Math.max(-2, Math.min(2, torque))];
  };
  const dataset = await recordDataset(swingUp, env, { episodes: 50, seed: 1 });
  const pop = createPopulation(TD3BC, { env: dataset, size: 1, seed: 1 });
  const { elite } = await trainOffline({
    env,
    pop,
    dataset,
    maxSteps: 6000,
    evoSteps: 1000,
    workers: 0,
    verbose: false,
  });
  for (const algorithm of [TD3, SAC]) {
    const [start, ...later] = await curveOf(algorithm, env, elite, { episodes: 48, maxSteps: 30_000, evoSteps: 3000 });
    expect(start).toBeGreaterThan(-600);
    expect(Math.min(...later)).toBeGreaterThan(start - 100);
  }
});
