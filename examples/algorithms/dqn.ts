// DQN drives up the mountain, with three-step returns.
import { createPopulation, DQN, evaluate, makeEnv, TournamentSelection, trainOffPolicy } from 'finch-rl';

const env = await makeEnv('MountainCar-v0', { numEnvs: 8 });
const pop = createPopulation(DQN, { env, seed: 1, hp: { dueling: true } });
const { elite } = await trainOffPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  nStep: 3,
  maxSteps: 300_000,
  target: -110,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
