// DQN learns to catch a ball from pixels. The observation space gives it a CNN.
import { createPopulation, DQN, evaluate, Mutations, makeEnv, trainOffPolicy } from 'finch-rl';

const env = await makeEnv('PixelCatch-v0', { numEnvs: 8 });
const pop = createPopulation(DQN, { env, seed: 1 });
const { elite } = await trainOffPolicy({
  env,
  pop,
  mutation: new Mutations(),
  maxSteps: 50_000,
  evoSteps: 5000,
  target: 1,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(2)}`);
