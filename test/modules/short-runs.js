// A short run of every kind, which a browser and Node both make. Each gives its elite.
import * as finch from 'finch-rl';

const { Box, createPopulation, Discrete, makeEnv, Mutations } = finch;

class Corridor {
  observationSpace = new Box({ low: 0, high: 4, shape: [1] });
  actionSpace = new Discrete(2);
  at = 0;
  reset() {
    this.at = 0;
    return { observation: [0] };
  }
  step(action) {
    this.at = Math.max(0, this.at + 2 * action - 1);
    return { observation: [this.at], reward: -1, terminated: this.at === 4, truncated: false };
  }
}

async function run(train, algorithm, source, options, { hp, envOptions } = {}) {
  const env = await makeEnv(source, { numEnvs: 4, maxEpisodeSteps: 50, options: envOptions });
  const pop = createPopulation(algorithm, { env, size: 2, seed: 1, hp, net: { hidden: [16] } });
  // Node is told to stay on its thread. A browser must do so by default.
  const workers = typeof process === 'undefined' ? undefined : 0;
  return (await train({ env, pop, mutation: new Mutations(), verbose: false, workers, ...options })).elite;
}

function randomDataset(rows) {
  const random = new finch.Random(1);
  const observations = () => Array.from({ length: rows }, () => Array.from({ length: 4 }, () => random.normal()));
  const column = () => Array.from({ length: rows }, () => random.integer(2));
  const ends = { terminated: column(), nextObservations: observations() };
  return { observations: observations(), actions: column(), rewards: column(), ...ends };
}

async function warmStart() {
  const env = await makeEnv('CartPole-v1', { numEnvs: 4, maxEpisodeSteps: 50 });
  const dataset = await finch.recordDataset(([, , angle, spin]) => Number(3 * angle + spin > 0), env, { seed: 1 });
  const [blank] = createPopulation(finch.CQN, { env: dataset, size: 1, seed: 1, net: { hidden: [16] } });
  const { agent } = await finch.cloneBehavior(blank, dataset, { updates: 100 });
  const settings = { verbose: false, workers: 0, maxSteps: 200 };
  const { elite } = await finch.trainOffline({ pop: [agent], dataset, ...settings });
  const pop = createPopulation(finch.DQN, { env, size: 1, seed: 1, from: elite, warmUp: 20 });
  return (await finch.trainOffPolicy({ env, pop, ...settings })).elite;
}

const SHORT = { maxSteps: 600, evoSteps: 300 };

export const RUNS = {
  sharing: () => run(finch.trainOnPolicy, finch.PPO, 'CartPole-v1', { totalSteps: 12_000 }),
  ownEnvironment: () => run(finch.trainOffPolicy, finch.RainbowDQN, Corridor, SHORT),
  images: () => run(finch.trainOffPolicy, finch.DQN, 'PixelCatch-v0', SHORT, { envOptions: { size: 8 } }),
  memory: () => run(finch.trainOnPolicy, finch.PPO, 'Recall-v0', SHORT, { hp: { recurrent: true, learnStep: 128 } }),
  continuous: () => run(finch.trainOffPolicy, finch.SAC, 'Pendulum-v1', SHORT),
  team: () => run(finch.trainMultiAgentOffPolicy, finch.MADDPG, 'simple_spread', SHORT),
  offline: () => run(finch.trainOffline, finch.CQN, 'CartPole-v1', { ...SHORT, dataset: randomDataset(200) }),
  warmStart,
  selfPlay: () => run(finch.trainSelfPlay, finch.PPO, 'TicTacToe-v0', { maxSteps: 8192, evoSteps: 4096 }),
};
