// The example of the release's README, which both builds run. The caller times the whole process.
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
  maxSteps: 200_000,
  evoSteps: 10_000,
  target: 475,
  tournament: new TournamentSelection(),
  mutation: new Mutations(),
  saveElite: true,
  elitePath: 'elite.safetensors',
});

const agent = await loadAgent('elite.safetensors');
agent.act([0.01, 0, 0.02, 0]);
await evaluate(agent, env, { episodes: 100, seed: 7 });
