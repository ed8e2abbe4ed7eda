import { createPopulation, PPO, recordDataset, trainOnPolicy, type VectorEnv } from 'finch-rl';

/** Trains one PPO agent for `steps` steps, and records it exploring as a Minari dataset under runs/. Returns the path. */
export async function recordLearner(env: VectorEnv, steps: number): Promise<string> {
  const pop = createPopulation(PPO, { env, size: 1, seed: 1 });
  const { elite } = await trainOnPolicy({ env, pop, maxSteps: steps, verbose: false });
  const options = {
    path: `runs/datasets/${env.name}/learner-v0`,
    episodes: 200,
    seed: 1,
    deterministic: false,
    overwrite: true,
  };
  return (await recordDataset(elite, env, options)).path;
}
