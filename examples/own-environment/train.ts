// Trains on an environment of your own. It has a module to itself, so that worker threads can load it.
import { checkEnv, createPopulation, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';

const env = await makeEnv(new URL('./catch.ts', import.meta.url), { numEnvs: 8, options: { size: 8 } });
const { ok, errors } = await checkEnv(env);
if (!ok) throw new Error(errors.join('\n'));

const pop = createPopulation(PPO, { env, size: 4, seed: 1 });
const { eliteFitness } = await trainOnPolicy({
  env,
  pop,
  maxSteps: 200_000,
  target: 0.95,
  tournament: new TournamentSelection(),
});
console.log(`the elite catches ${Math.round(100 * eliteFitness)}% of the balls`);
