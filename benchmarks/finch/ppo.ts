import { createPopulation, Mutations, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import type { POPULATION_SETTINGS, PPO_SETTINGS } from '../settings.js';
import {
  evolutionOptions,
  type PopulationRun,
  type SoloRun,
  soloOptions,
  stepsPerSecond,
  UNNORMALIZED,
} from './training.js';

/** Training steps per second of one agent on the calling thread. The time includes its one final evaluation. */
export async function ppo(settings: typeof PPO_SETTINGS & SoloRun & { processes?: number }): Promise<number> {
  const { hidden, hp, steps, seed, numEnvs, processes } = settings;
  const env = await makeEnv(settings.env, { numEnvs, processes });
  const pop = createPopulation(PPO, {
    env,
    size: 1,
    seed,
    hp: { ...hp, ...UNNORMALIZED },
    net: { hidden, activation: 'tanh' },
    search: false,
  });
  return stepsPerSecond(() => trainOnPolicy({ env, pop, ...soloOptions(steps) })).finally(() => env.close());
}

/** Training steps per second over all members, with worker start-up, evaluation and evolution in the time. */
export async function ppoPopulation(settings: typeof POPULATION_SETTINGS & PopulationRun): Promise<number> {
  const { size, hidden, hp, search, netLimits, seed } = settings;
  const env = await makeEnv(settings.env, { numEnvs: settings.numEnvs });
  // `createPopulation` samples each member's values from the search ranges. The peer's members all start from `hp`, so
  // these are reset to it.
  const pop = createPopulation(PPO, {
    env,
    size,
    seed,
    hp: { ...hp, ...UNNORMALIZED },
    net: { hidden, activation: 'tanh', ...netLimits },
    search,
  }).map((member) => member.clone({ hp }));
  const options = evolutionOptions(settings);
  return stepsPerSecond(() => trainOnPolicy({ env, pop, ...options }));
}

/** Training steps per second of four members that share, with every default, and with worker start-up in the time. */
export async function sharingPopulation(settings: {
  totalSteps: number;
  workers: number;
  seed: number;
}): Promise<number> {
  const { totalSteps, workers, seed } = settings;
  const env = await makeEnv('Snake-v0', { numEnvs: 8 });
  const pop = createPopulation(PPO, { env, seed });
  return stepsPerSecond(() =>
    trainOnPolicy({ env, pop, totalSteps, workers, mutation: new Mutations(), verbose: false }),
  );
}

/** Two populations on one worker each, which never wait for each other: the most that a second core can give here. */
export async function twoPopulations(settings: Parameters<typeof ppoPopulation>[0]): Promise<number> {
  const rates = await Promise.all([ppoPopulation(settings), ppoPopulation(settings)]);
  return rates[0] + rates[1];
}
