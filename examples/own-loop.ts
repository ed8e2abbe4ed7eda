// A training loop written by hand: collect, learn, score, select, mutate.
import { collectRollouts, createPopulation, evaluate, Mutations, makeEnv, PPO, TournamentSelection } from 'finch-rl';

const env = await makeEnv('CartPole-v1', { numEnvs: 8 });
const tournament = new TournamentSelection();
const mutation = new Mutations();
let pop = createPopulation(PPO, { env, size: 4, seed: 1 });

for (let generation = 1; generation <= 30; generation++) {
  const fitnesses: number[] = [];
  for (const agent of pop) {
    const end = agent.steps + 5000;
    while (agent.steps < end) {
      await agent.learn(await collectRollouts(agent, env, Math.min(agent.hp.learnStep, end - agent.steps)));
    }
    fitnesses.push((await evaluate(agent, env, { episodes: 16, seed: generation })).mean);
  }
  console.log(`generation ${generation}: ${fitnesses.map(Math.round).join(' ')}`);
  if (Math.max(...fitnesses) >= 475) {
    console.log('solved');
    break;
  }
  pop = mutation.mutate(tournament.select(pop, fitnesses));
}
