import { createPopulation, Mutations, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';
import type { POPULATION_SETTINGS, PPO_SETTINGS } from '../settings.js';

const UNNORMALIZED = { normalizeObservations: false, normalizeRewards: false };

/** Training steps per second of one agent on the calling thread. The time includes its one final evaluation. */
export async function ppo(settings: typeof PPO_SETTINGS & { steps: number; seed: number }): Promise<number> {
  const { hidden, hp, steps, seed } = settings;
  const env = await makeEnv(settings.env, { numEnvs: settings.numEnvs });
  const pop = createPopulation(PPO, {
    env,
    size: 1,
    seed,
    hp: { ...hp, ...UNNORMALIZED },
    net: { hidden, activation: 'tanh' },
    search: false,
  });
  return stepsPerSecond(() =>
    trainOnPolicy({ env, pop, maxSteps: steps, evoSteps: steps, workers: 0, verbose: false }),
  );
}

/** Training steps per second over all members, with worker start-up, evaluation and evolution in the time. */
export async function ppoPopulation(
  settings: typeof POPULATION_SETTINGS & { generations: number; workers: number; seed: number },
): Promise<number> {
  const { size, hidden, hp, search, netLimits, evoSteps, evalLoop, generations, workers, seed } = settings;
  const env = await makeEnv(settings.env, { numEnvs: settings.numEnvs });
  // Members would start from values sampled in the search ranges. The peer's all start from `hp`, so these do too.
  const pop = createPopulation(PPO, {
    env,
    size,
    seed,
    hp: { ...hp, ...UNNORMALIZED },
    net: { hidden, activation: 'tanh', ...netLimits },
    search,
  }).map((member) => member.clone({ hp }));
  const tournament = new TournamentSelection(settings.tournament);
  const mutation = new Mutations(settings.mutation);
  const maxSteps = generations * evoSteps;
  return stepsPerSecond(() =>
    trainOnPolicy({ env, pop, maxSteps, evoSteps, evalLoop, workers, tournament, mutation, verbose: false }),
  );
}

/** Two populations on one worker each, which never wait for each other: the most that a second core can give here. */
export async function twoPopulations(settings: Parameters<typeof ppoPopulation>[0]): Promise<number> {
  const rates = await Promise.all([ppoPopulation(settings), ppoPopulation(settings)]);
  return rates[0] + rates[1];
}

async function stepsPerSecond(train: () => Promise<{ steps: number }>): Promise<number> {
  const start = performance.now();
  const { steps } = await train();
  return steps / ((performance.now() - start) / 1000);
}
