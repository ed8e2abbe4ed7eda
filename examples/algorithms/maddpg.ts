// With MADDPG, a speaker learns to tell a listener which landmark to go to.
import { createPopulation, evaluate, MADDPG, Mutations, makeEnv, trainMultiAgentOffPolicy } from 'finch-rl';

const env = await makeEnv('simple_speaker_listener', { numEnvs: 8 });
const pop = createPopulation(MADDPG, { env, seed: 1 });
const { elite } = await trainMultiAgentOffPolicy({
  env,
  pop,
  mutation: new Mutations(),
  maxSteps: 100_000,
  evoSteps: 10_000,
  evalLoop: 8,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 300, seed: 7 })).mean.toFixed(1)}`);
