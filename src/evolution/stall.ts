// When fitness stops rising, it says little about hyperparameters: members tie, or the one that learns least wins.
// Mutation then restarts the search, and selection pauses so that the new values have time to take effect.
import { deepEqual } from '../core/equal.js';
import type { GenerationRecord } from './strategy.js';

/** The name of the mutation that draws every searched hyperparameter afresh. */
export const RESTART = 'restart';

/**
 * A new best fitness counts as progress if it beats the record by more than this share of the span of all fitnesses.
 */
const MIN_PROGRESS = 0.02;

/** The generations since the curriculum last changed the environment. Earlier fitnesses do not compare with theirs. */
export function sinceTaskChange(history: readonly GenerationRecord[]): readonly GenerationRecord[] {
  const current = history.at(-1)?.envOptions;
  return current
    ? history.slice(history.findLastIndex(({ envOptions }) => !deepEqual(envOptions, current)) + 1)
    : history;
}

/** How many generations have passed since the last one that made progress. */
export function stalledFor(history: readonly GenerationRecord[]): number {
  let [record, worst, stalled] = [-Infinity, Infinity, 0];
  for (const { members } of sinceTaskChange(history)) {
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

/** The best fitness is flat while it stays within this share of the span of all fitnesses. */
const FLAT = 0.01;

/** For how many generations the best of each generation's values has stayed level. */
function levelFor(generations: readonly number[][]): number {
  const finite = generations.map((values) => values.filter(Number.isFinite));
  const bests = finite.map((values) => Math.max(...values));
  const worst = Math.min(...finite.map((values) => Math.min(...values)));
  const margin = FLAT * (Math.max(...bests) - worst);
  const last = bests[bests.length - 1];
  return Math.max(0, bests.length - 2 - bests.findLastIndex((best) => Math.abs(best - last) > margin));
}

/**
 * How many generations have passed in which the best fitness neither rose nor fell. Where generations are short and
 * their scores noisy, a missed record is common, and only this is a sign that the search is stuck. An estimated fitness
 * can repeat the last measured one, so after a generation without scoring episodes the training returns must be flat too.
 */
export function flatFor(all: readonly GenerationRecord[]): number {
  const history = sinceTaskChange(all);
  const flat = levelFor(history.map(({ members }) => members.map(({ fitness }) => fitness)));
  const isEstimated = history.at(-1)?.members.every(({ metrics }) => metrics.evalEpisodes === 0);
  if (!isEstimated) return flat;
  return Math.min(flat, levelFor(history.map(({ members }) => members.map(({ metrics }) => metrics.trainReturn))));
}

/** Whether members were restarted within the last `generations`, and none has made progress since. */
export function isAwaitingRestart(history: readonly GenerationRecord[], generations: number): boolean {
  const recent = history.slice(history.length - Math.min(generations, stalledFor(history)));
  return recent.some(({ members }) => members.some(({ mutation }) => mutation === RESTART));
}
