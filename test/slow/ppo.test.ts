import { join } from 'node:path';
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
import { expect, it } from 'vitest';
import { scratch } from '../support/helpers.js';

it.each([
  { id: 'CartPole-v1', threshold: 475, seeds: 10, needed: 9, options: { target: 475, maxSteps: 200_000 } },
  { id: 'Acrobot-v1', threshold: -90, seeds: 5, needed: 4, options: { maxSteps: 100_000 } },
  { id: 'Pendulum-v1', threshold: -200, seeds: 5, needed: 4, options: { maxSteps: 200_000 } },
])(
  'a default PPO population reaches $threshold on $id for $needed of $seeds seeds',
  async ({ id, threshold, seeds, needed, options }) => {
    const env = await makeEnv(id, { numEnvs: 8 });
    const elitePath = join(scratch(), 'elite.safetensors');
    const means = [];
    for (let seed = 1; seed <= seeds; seed++) {
      const pop = createPopulation(PPO, { env, size: 4, seed });
      await trainOnPolicy({
        env,
        pop,
        tournament: new TournamentSelection(),
        mutation: new Mutations(),
        elitePath,
        verbose: false,
        ...options,
      });
      means.push((await evaluate(await loadAgent(elitePath), env, { episodes: 100, seed: 1000 + seed })).mean);
    }
    console.log(`${id}: ${means.map(Math.round).join(', ')}`);
    expect(means.filter((mean) => mean >= threshold).length).toBeGreaterThanOrEqual(needed);
  },
);
