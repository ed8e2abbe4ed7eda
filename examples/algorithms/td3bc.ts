// TD3BC learns to swing up a pendulum from a dataset alone: the one given as an argument, or one recorded now.
import { createPopulation, evaluate, makeEnv, TD3BC, TournamentSelection, trainOffline } from 'finch-rl';
import { recordLearner } from './record.js';

const env = await makeEnv('Pendulum-v1', { numEnvs: 8 });
const dataset = process.argv[2] ?? (await recordLearner(env, 100_000));
const pop = createPopulation(TD3BC, { env, seed: 1 });
const { elite } = await trainOffline({
  env,
  pop,
  tournament: new TournamentSelection(),
  dataset,
  maxSteps: 10_000,
  evoSteps: 2500,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
