// SAC swings up a pendulum.
import { createPopulation, evaluate, makeEnv, SAC, TournamentSelection, trainOffPolicy } from 'finch-rl';

const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
const pop = createPopulation(SAC, { env, seed: 1 });
const { elite } = await trainOffPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  maxSteps: 20_000,
  evoSteps: 4000,
  target: -170,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
