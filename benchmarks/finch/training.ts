// What the training rows share.
import { type Device, Mutations, TournamentSelection } from 'finch-rl';
import type { EVOLUTION_SETTINGS } from '../settings.js';

export const UNNORMALIZED = { normalizeObservations: false, normalizeRewards: false };

export interface SoloRun {
  device?: Device;
  steps: number;
  seed: number;
}

export interface PopulationRun {
  generations: number;
  workers: number;
  seed: number;
}

/** Training options for one agent on the calling thread, in one generation and so with one evaluation. */
export function soloOptions(steps: number) {
  return { maxSteps: steps, evoSteps: steps, workers: 0, verbose: false };
}

/** Training options for an evolving population. */
export function evolutionOptions(settings: typeof EVOLUTION_SETTINGS & PopulationRun & { evoSteps: number }) {
  const { evoSteps, evalLoop, generations, workers } = settings;
  return {
    maxSteps: generations * evoSteps,
    evoSteps,
    evalLoop,
    workers,
    tournament: new TournamentSelection(settings.tournament),
    mutation: new Mutations(settings.mutation),
    verbose: false,
  };
}

/** Times the whole of `train`. Its first `uncounted` steps are in the time, but not in the count. */
export async function stepsPerSecond(train: () => Promise<{ steps: number }>, uncounted = 0): Promise<number> {
  const start = performance.now();
  const { steps } = await train();
  return (steps - uncounted) / ((performance.now() - start) / 1000);
}
