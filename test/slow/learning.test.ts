import { join } from 'node:path';
import * as finch from 'finch-rl';
import { expect, it } from 'vitest';
import { ROOT, scratch } from '../support/helpers.js';

const TRAIN = { 'on-policy': finch.trainOnPolicy, 'off-policy': finch.trainOffPolicy, offline: finch.trainOffline };
const offline = (file) => ({ dataset: join(ROOT, '../shared/data', file), maxSteps: 10_000, evoSteps: 2500 });
const untilSolved = { target: 475, maxSteps: 200_000 };

// Four members with default hyperparameters and evolution, on 8 environments. The saved elite plays 100 unseen episodes.
it.each([
  ['PPO', 'CartPole-v1', 475, 9, 10, untilSolved],
  ['PPO', 'Acrobot-v1', -90, 4, 5, { maxSteps: 100_000 }],
  ['PPO', 'Pendulum-v1', -200, 4, 5, { maxSteps: 200_000 }],
  ['DQN', 'CartPole-v1', 475, 4, 5, untilSolved],
  ['DQN', 'MountainCar-v0', -120, 4, 5, { target: -110, maxSteps: 300_000 }],
  ['RainbowDQN', 'CartPole-v1', 475, 4, 5, untilSolved],
  ['DDPG', 'Pendulum-v1', -180, 4, 5, { maxSteps: 20_000 }],
  ['TD3', 'Pendulum-v1', -180, 4, 5, { maxSteps: 20_000 }],
  ['SAC', 'Pendulum-v1', -180, 4, 5, { maxSteps: 20_000 }],
  ['CQN', 'CartPole-v1', 190, 4, 5, offline('cartpole_v1.1.0.h5')],
  ['TD3BC', 'Pendulum-v1', -250, 4, 5, offline('pendulum_v1.1.0.h5')],
])('%s on %s reaches %d for %i of %i seeds', async (name, id, threshold, needed, seeds, options) => {
  const algorithm = Reflect.get(finch, name);
  const env = await finch.makeEnv(id, { numEnvs: 8 });
  const elitePath = join(scratch(), 'elite.safetensors');
  const [means, budgets] = [[], []];
  for (let seed = 1; seed <= seeds; seed++) {
    const pop = finch.createPopulation(algorithm, { env, size: 4, seed });
    const evolution = { tournament: new finch.TournamentSelection(), mutation: new finch.Mutations() };
    const { steps } = await TRAIN[algorithm.kind]({ env, pop, ...evolution, elitePath, verbose: false, ...options });
    means.push(
      (await finch.evaluate(await finch.loadAgent(elitePath), env, { episodes: 100, seed: 1000 + seed })).mean,
    );
    budgets.push(steps / pop.length);
  }
  console.log(`${name} on ${id}: ${means.map(Math.round).join(', ')}, after ${budgets.join(', ')} steps per member`);
  expect(means.filter((mean) => mean >= threshold).length).toBeGreaterThanOrEqual(needed);
});
