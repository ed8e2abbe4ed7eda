// Trains on the environment in corridor.py. Run it in this folder, or put the folder on PYTHONPATH.
import { createPopulation, evaluate, makeEnv, PPO, trainOnPolicy } from 'finch-rl';

const env = await makeEnv('gymnasium:corridor:Corridor-v0', { numEnvs: 8, options: { length: 8 } });
const pop = createPopulation(PPO, { env, size: 2, seed: 1 });
const { elite } = await trainOnPolicy({ env, pop, maxSteps: 20_000, target: 0.9 });
console.log(`mean return ${(await evaluate(elite, env, { episodes: 100, seed: 7 })).mean.toFixed(2)}`);
await env.close();
