// Evolves PPO agents on Gymnasium's LunarLander. Needs: pip install gymnasium Box2D pygame-ce
// Usage: lunar-lander.ts [seed]
import { createPopulation, evaluate, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';

const env = await makeEnv('gymnasium:LunarLander-v3', { numEnvs: 8 });
// The reward for landing comes hundreds of steps after the actions that earn it.
const pop = createPopulation(PPO, { env, seed: Number(process.argv[2] ?? 1), hp: { gamma: 0.999, gaeLambda: 0.98 } });
const { elite } = await trainOnPolicy({
  env,
  pop,
  tournament: new TournamentSelection(),
  maxSteps: 400_000,
  evoSteps: 40_000,
  target: 240,
});
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(1)}`);
await env.close();
