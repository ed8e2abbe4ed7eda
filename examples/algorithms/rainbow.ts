// Rainbow balances a pole. CartPole's discounted returns lie between 0 and 100, so its atoms do too.
import { createPopulation, evaluate, makeEnv, RainbowDQN, TournamentSelection, trainOffPolicy } from 'finch-rl';

const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
const pop = createPopulation(RainbowDQN, { env, seed: 1, hp: { vMin: 0, vMax: 100 } });
const { elite } = await trainOffPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  maxSteps: 200_000,
  target: 475,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
