// PPO swings up a pendulum.
import { createPopulation, evaluate, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';

const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
const pop = createPopulation(PPO, { env, seed: 1 });
const { elite } = await trainOnPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  maxSteps: 200_000,
  target: -170,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
