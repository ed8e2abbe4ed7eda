// Evolves four PPO agents on CartPole, saves the best, and scores the saved file on new episodes.
import {
  createPopulation,
  evaluate,
  loadAgent,
  Mutations,
  makeEnv,
  PPO,
  TournamentSelection,
  trainOnPolicy,
} from 'finch-rl';

const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
const pop = createPopulation(PPO, { env, size: 4, seed: 1 });
await trainOnPolicy({
  env,
  pop,
  totalSteps: 400_000,
  target: 475,
  tournament: new TournamentSelection(),
  mutation: new Mutations(),
  saveElite: true,
  elitePath: 'elite.safetensors',
});

const agent = await loadAgent('elite.safetensors');
const { mean, std } = await evaluate(agent, env, { episodes: 100, seed: 7 });
console.log(`elite.safetensors averages ${mean.toFixed(1)} ± ${std.toFixed(1)} over 100 new episodes`);
