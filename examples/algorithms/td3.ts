// TD3 swings up a pendulum, after a start of random actions.
import { createPopulation, evaluate, makeEnv, TD3, TournamentSelection, trainOffPolicy } from 'finch-rl';

const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
const pop = createPopulation(TD3, { env, seed: 1 });
const { elite } = await trainOffPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  learningDelay: 1000,
  maxSteps: 20_000,
  evoSteps: 4000,
  target: -170,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
