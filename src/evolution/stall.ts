// When fitness stops rising, it says little about hyperparameters: members tie, or the one that learns least wins.
// Mutation then restarts the search, and selection pauses so that the new values have time to take effect.
import type { GenerationRecord } from './strategy.js';

/** The name of the mutation that draws every searched hyperparameter afresh. */
export const RESTART = 'restart';

/**
 * A new best fitness counts as progress if it beats the record by more than this share of the span of all fitnesses.
 */
const MIN_PROGRESS = 0.02;

/** How many generations have passed since the last one that made progress. */
export function stalledFor(history: readonly GenerationRecord[]): number {
  let [record, worst, stalled] = [-Infinity, Infinity, 0];
  for (const { members } of history) {
    let best = -Infinity;
    for (const { fitness } of members) {
      best = Math.max(best, fitness);
      if (fitness > -Infinity) worst = Math.min(worst, fitness);
    }
    if (best > record + MIN_PROGRESS * (best - worst)) [record, stalled] = [best, 0];
    else stalled++;
  }
  return stalled;
}

/** Whether members were restarted within the last `generations`, and none has made progress since. */
export function isAwaitingRestart(history: readonly GenerationRecord[], generations: number): boolean {
  const recent = history.slice(history.length - Math.min(generations, stalledFor(history)));
  return recent.some(({ members }) => members.some(({ mutation }) => mutation === RESTART));
}
