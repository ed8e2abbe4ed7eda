import { Mutations, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { Attempt } from '../evolution/attempt.js';
import { TIMED_TASK } from '../evolution/tasks.js';
import { UNNORMALIZED } from './training.js';

/** Seconds until default evolution has a confirmed elite at the threshold, with the workers' start-up. */
export async function solve(settings: {
  seed: number;
  size: number;
  evoSteps: number;
  limit: number;
}): Promise<number> {
  const { seed, size, evoSteps, limit } = settings;
  const start = performance.now();
  const attempt = await Attempt.open({ ...TIMED_TASK, hp: UNNORMALIZED }, seed);
  await trainOnPolicy({
    env: attempt.env,
    pop: attempt.candidates(size),
    evoSteps,
    maxSteps: Number.MAX_SAFE_INTEGER,
    target: TIMED_TASK.threshold,
    tournament: new TournamentSelection(),
    mutation: new Mutations(),
    signal: AbortSignal.timeout(1000 * limit),
    verbose: false,
  });
  return (performance.now() - start) / 1000;
}
