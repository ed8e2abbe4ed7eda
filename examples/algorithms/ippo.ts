// With IPPO and one shared policy, three agents learn to cover three landmarks.
import { createPopulation, evaluate, IPPO, Mutations, makeEnv, trainMultiAgentOnPolicy } from 'finch-rl';

const env = await makeEnv('simple_spread', { numEnvs: 8 });
const pop = createPopulation(IPPO, { env, seed: 1, hp: { shareParameters: true } });
const { elite } = await trainMultiAgentOnPolicy({
  env,
  pop,
  mutation: new Mutations(),
  maxSteps: 450_000,
  evoSteps: 75_000,
  evalLoop: 8,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 300, seed: 7 })).mean.toFixed(1)}`);
