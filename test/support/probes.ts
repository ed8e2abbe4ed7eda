import { Box, collectRollouts, createPopulation, Discrete, makeEnv, PPO, Random } from 'finch-rl';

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
