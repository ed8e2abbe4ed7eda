import { Box, collectRollouts, createPopulation, Discrete, makeEnv, PPO, Random, trainOffPolicy } from 'finch-rl';

/** An environment from two functions of a `{ random, time }` episode. */
export function probe({
  observationSpace = new Box({ low: -1, high: 1, shape: [1] }),
  actionSpace = new Discrete(2),
  start,
  step,
}) {
  return () => {
    let episode = null;
    return {
      observationSpace,
      actionSpace,
      reset({ seed = 0 } = {}) {
        episode = { random: new Random(seed), time: 0 };
        return start(episode);
      },
      step(action) {
        episode.time++;
        return { terminated: false, truncated: false, ...step(action, episode) };
      },
    };
  };
}

/** One PPO agent after `rounds` rollouts of 128 steps. */
export async function trainedOn(factory, { seed, rounds = 60, hp = {}, maxEpisodeSteps = undefined }) {
  const env = await makeEnv(factory, { numEnvs: 8, maxEpisodeSteps });
  const [agent] = createPopulation(PPO, {
    env,
    size: 1,
    seed,
    net: { hidden: [32] },
    hp: { lr: 3e-3, batchSize: 64, ...hp },
  });
  for (let round = 0; round < rounds; round++) await agent.learn(await collectRollouts(agent, env, 128));
  return agent;
}

/** One agent of an off-policy algorithm after `steps` steps, with an update for every second one. */
export async function replayTrainedOn(
  algorithm,
  factory,
  { seed, steps = 2000, hp = {}, maxEpisodeSteps = undefined, ...options },
) {
  const env = await makeEnv(factory, { numEnvs: 4, maxEpisodeSteps });
  const pop = createPopulation(algorithm, {
    env,
    size: 1,
    seed,
    net: { hidden: [24] },
    hp: { lr: 3e-3, batchSize: 32, learnStep: 2, tau: 0.1, ...hp },
  });
  const { elite } = await trainOffPolicy({
    env,
    pop,
    maxSteps: steps,
    evoSteps: steps,
    workers: 0,
    verbose: false,
    ...options,
  });
  return elite;
}

/** Shows −1 or 1, and notes which as `episode.side`, 0 or 1. */
export function coin(episode) {
  episode.side = episode.random.integer(2);
  return { observation: [2 * episode.side - 1] };
}

export function oneStep(actionSpace, reward, start = coin) {
  return probe({
    actionSpace,
    start,
    step: (action, episode) => ({ observation: [0], reward: reward(action, episode), terminated: true }),
  });
}

/** Tasks whose states −1 and 1 have known values under a discount of 0.5, whatever the actions. */
export const VALUE_PROBES = [
  {
    name: 'counts nothing after a termination',
    start: coin,
    step: (_, { side }) => ({ observation: [1], reward: 1 + side, terminated: true }),
    values: [1, 2],
  },
  {
    name: 'discounts a later reward',
    start: () => ({ observation: [-1] }),
    step: (_, { time }) => ({ observation: [1], reward: time === 2 ? 1 : 0, terminated: time === 2 }),
    values: [0.5, 1],
  },
  {
    // State 1 pays 1 for ever, and state −1 leads to it unpaid. Treating the cut as an ending would give state 1 the
    // value 1, and bootstrapping from the next episode's start would give it 4/3.
    name: 'bootstraps a truncation from the true final observation',
    start: () => ({ observation: [-1] }),
    step: (_, { time }) => ({ observation: [1], reward: time > 1 ? 1 : 0 }),
    maxEpisodeSteps: 2,
    values: [1, 2],
  },
];
