// When fitness stops rising, it says little about hyperparameters: members tie, or the one that learns least wins.
// Mutation then restarts the search, and selection gives the new values time to show what they do.
import type { GenerationRecord } from './strategy.js';

/** The name of the mutation that draws every searched hyperparameter afresh. */
export const RESTART = 'restart';

/** A rise counts if it is more than this share of the span of all the fitnesses so far. */
const PROGRESS = 0.02;

/** How many generations have passed since the last one whose best fitness was a clear record. */
export function stalledFor(history: readonly GenerationRecord[]): number {
  let [record, worst, stalled] = [-Infinity, Infinity, 0];
  for (const { members } of history) {
    let best = -Infinity;
    for (const { fitness } of members) {
      best = Math.max(best, fitness);
      if (fitness > -Infinity) worst = Math.min(worst, fitness);
    }
    if (best > record + PROGRESS * (best - worst)) [record, stalled] = [best, 0];
    else stalled++;
  }
  return stalled;
}

/** Whether members were restarted within the last `generations`, and none has made progress since. */
export function isAwaitingRestart(history: readonly GenerationRecord[], generations: number): boolean {
  const recent = history.slice(history.length - Math.min(generations, stalledFor(history)));
  return recent.some(({ members }) => members.some(({ mutation }) => mutation === RESTART));
}
