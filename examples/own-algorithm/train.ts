// Evolves a population of an algorithm that is not part of Finch, on worker threads.
import { createPopulation, evaluate, makeEnv, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { A2C } from './a2c.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
const pop = createPopulation(A2C, { env, size: 4, seed: 1 });
const { elite } = await trainOnPolicy({
  env,
  pop,
  maxSteps: 300_000,
  target: 475,
  tournament: new TournamentSelection(),
});

const { mean } = await evaluate(elite, env, { episodes: 100, seed: 7 });
console.log(`the elite averages ${mean.toFixed(1)} over 100 new episodes`);
