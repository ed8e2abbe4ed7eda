import { join } from 'node:path';
import * as finch from 'finch-rl';
import { expect, it } from 'vitest';
import { ROOT, scratch } from '../support/helpers.js';
import { baselines } from '../support/mpe-policies.js';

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
  ['DQN', 'PixelCatch-v0', 0.9, 4, 5, { target: 1, evoSteps: 5000, maxSteps: 50_000 }],
  ['PPO', 'PixelCatch-v0', 0.9, 4, 5, { target: 1, maxSteps: 100_000 }],
  ['PPO', 'Recall-v0', 0.95, 4, 5, { hp: { recurrent: true }, target: 1, evoSteps: 5000, maxSteps: 50_000 }],
])('%s on %s reaches %d for %i of %i seeds', async (name, id, threshold, needed, seeds, { hp, ...options }) => {
  const algorithm = Reflect.get(finch, name);
  const env = await finch.makeEnv(id, { numEnvs: 8 });
  const elitePath = join(scratch(), 'elite.safetensors');
  const [means, budgets] = [[], []];
  for (let seed = 1; seed <= seeds; seed++) {
    const pop = finch.createPopulation(algorithm, { env, size: 4, seed, hp });
    const evolution = { tournament: new finch.TournamentSelection(), mutation: new finch.Mutations() };
    const { steps } = await TRAIN[algorithm.kind]({ env, pop, ...evolution, elitePath, verbose: false, ...options });
    means.push(
      (await finch.evaluate(await finch.loadAgent(elitePath), env, { episodes: 100, seed: 1000 + seed })).mean,
    );
    budgets.push(steps / pop.length);
  }
  console.log(
    `${name} on ${id}: ${means.map((mean) => Number(mean.toPrecision(3))).join(', ')}, after ${budgets.join(', ')} steps per member`,
  );
  expect(means.filter((mean) => mean >= threshold).length).toBeGreaterThanOrEqual(needed);
});

const TEAM = { 'on-policy': finch.trainMultiAgentOnPolicy, 'off-policy': finch.trainMultiAgentOffPolicy };
const onPolicy = { maxSteps: 750_000, evoSteps: 75_000 };
const offPolicy = { maxSteps: 100_000, evoSteps: 10_000 };

// As above, with 64 episodes in a fitness. The elite plays 300 unseen episodes.
it.each([
  ['MADDPG', 'simple_speaker_listener', 0.7, offPolicy],
  ['MATD3', 'simple_speaker_listener', 0.7, offPolicy],
  ['IPPO', 'simple_speaker_listener', 0.7, onPolicy],
  ['IPPO', 'simple_spread', 0.5, { ...onPolicy, maxSteps: 450_000, hp: { shareParameters: true } }],
])(
  '%s on %s closes %d of the gap between a random and a scripted team, for 4 of 5 seeds',
  async (name, id, share, { hp, ...options }) => {
    const algorithm = Reflect.get(finch, name);
    const env = await finch.makeEnv(id, { numEnvs: 8 });
    const { random, scripted } = baselines(id);
    const means = [];
    for (let seed = 1; seed <= 5; seed++) {
      const pop = finch.createPopulation(algorithm, { env, size: 4, seed, hp });
      const { elite } = await TEAM[algorithm.kind]({
        env,
        pop,
        mutation: new finch.Mutations(),
        evalLoop: 8,
        verbose: false,
        ...options,
      });
      means.push((await finch.evaluate(elite, env, { episodes: 300, seed: 1000 + seed })).mean);
    }
    const shares = means.map((mean) => (mean - random) / (scripted - random));
    console.log(
      `${name} on ${id}: ${means.map((mean, i) => `${mean.toFixed(1)} (${Math.round(100 * shares[i])}%)`).join(', ')}`,
    );
    expect(shares.filter((closed) => closed >= share).length).toBeGreaterThanOrEqual(4);
  },
);
