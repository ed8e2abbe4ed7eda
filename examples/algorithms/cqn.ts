// CQN learns to balance a pole from a dataset alone: the file or folder given as an argument, or one recorded now.
import { CQN, createPopulation, evaluate, makeEnv, TournamentSelection, trainOffline } from 'finch-rl';
import { recordLearner } from './record.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
const dataset = process.argv[2] ?? (await recordLearner(env, 3000));
const pop = createPopulation(CQN, { env, seed: 1 });
const { elite } = await trainOffline({
  env,
  pop,
  tournament: new TournamentSelection(),
  dataset,
  maxSteps: 10_000,
  evoSteps: 2500,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
