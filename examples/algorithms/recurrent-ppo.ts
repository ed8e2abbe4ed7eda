// PPO with an LSTM learns to name a cue that it saw seven steps earlier.
import { createPopulation, evaluate, Mutations, makeEnv, PPO, trainOnPolicy } from 'finch-rl';

const env = await makeEnv('Recall-v0', { numEnvs: 8 });
const pop = createPopulation(PPO, { env, seed: 1, hp: { recurrent: true } });
const { elite } = await trainOnPolicy({
  env,
  pop,
  mutation: new Mutations(),
  maxSteps: 50_000,
  evoSteps: 5000,
  target: 1,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(2)}`);
