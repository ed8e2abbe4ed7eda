import type { Member } from '../agent/member/member.js';
import { count, parseOptions, whole, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { assertScored, type EvolutionContext, nextId, offspring, withoutMutation } from './strategy.js';

/** A sub-population is ranked by fitness into winners, survivors, places open to migrants, and the rest: its losers. */
export interface MultiFrequencyOptions {
  /** One sub-population for each, which evolves once in so many generations. They must rise. Default `[1, 5]`. */
  intervals?: readonly number[];
  /** They stay, and their copies replace the losers. Default: a quarter of a sub-population. */
  winners?: number;
  /** They stay. Default 0. */
  survivors?: number;
  /** They give way to fitter members of other sub-populations. Default: a quarter of a sub-population. */
  open?: number;
}

const OWNER = 'MultiFrequencySelection';

const optionsSchema = z.strictObject({
  intervals: z
    .array(count)
    .min(2)
    .refine((intervals) => intervals.every((interval, i) => i === 0 || interval > intervals[i - 1]), {
      error: 'must rise from each to the next',
    })
    .default([1, 5]),
  winners: count.optional(),
  survivors: whole.default(0),
  open: count.optional(),
});

/**
 * Multi-frequency population-based training (Doulazmi et al. 2025). Frequent selection favours hyperparameters that
 * pay at once, such as a learning rate near zero, so some sub-populations select seldom. Only losers' replacements are
 * mutated.
 */
export class MultiFrequencySelection {
  readonly options: Readonly<MultiFrequencyOptions & { intervals: readonly number[]; survivors: number }>;
  private calls = 0;

  constructor(options: MultiFrequencyOptions = {}) {
    this.options = Object.freeze(parseOptions(OWNER, optionsSchema, options));
  }

  /** @internal The size of a sub-population and of its brackets. Throws if `members` can't be divided so. */
  bracketsFor(members: number): { size: number; winners: number; survivors: number; open: number; losers: number } {
    const { intervals, survivors } = this.options;
    const size = members / intervals.length;
    if (!Number.isInteger(size))
      throw new RangeError(`${OWNER}: ${members} members don't divide into ${intervals.length} equal sub-populations`);
    const quarter = Math.max(1, Math.round(size / 4));
    const { winners = quarter, open = quarter } = this.options;
    const losers = size - winners - survivors - open;
    if (losers < 1) {
      throw new RangeError(
        `${OWNER}: winners (${winners}), survivors (${survivors}) and open (${open}) leave no loser in a sub-population of ${size}. Use at least ${(size - losers + 1) * intervals.length} members`,
      );
    }
    return { size, winners, survivors, open, losers };
  }

  /** A new population; the given one is left as it is. Without a `context`, each call counts as a generation. */
  select<A extends Member<unknown>>(
    population: readonly A[],
    fitnesses: readonly number[],
    context?: EvolutionContext,
  ): A[] {
    assertScored(population, fitnesses);
    const { size, winners, survivors, open } = this.bracketsFor(population.length);
    const generation = context?.history.length ?? ++this.calls;
    const random = context?.random ?? stream(population[0].state.seed, 'select', generation);
    const scores = fitnesses.map((fitness) => (Number.isFinite(fitness) ? fitness : -Number.MAX_VALUE));
    const ranked = [...population.keys()].sort((a, b) => scores[b] - scores[a]);
    const groupOf = (slot: number): number => Math.floor(slot / size);

    let id = nextId(population);
    const next = population.map((member) =>
      withoutMutation(member.copy({ ...member.state, copied: false, mutation: 'none' })),
    );
    for (const [group, interval] of this.options.intervals.entries()) {
      if (generation % interval !== 0) continue;
      const own = ranked.filter((slot) => groupOf(slot) === group);
      const others = ranked.filter((slot) => groupOf(slot) !== group);
      const firstOpen = winners + survivors;
      for (const slot of own.slice(firstOpen, firstOpen + open)) {
        const [source] = others;
        if (scores[source] <= scores[slot]) continue;
        others.shift();
        const migrant = offspring(population[source], id++);
        // What a faster sub-population has learned is welcome, but its short-sighted hyperparameters are not.
        const { hp } = groupOf(source) < group ? population[own[0]].state : migrant.state;
        next[slot] = withoutMutation(migrant.copy({ ...migrant.state, hp }));
      }
      for (const slot of own.slice(firstOpen + open))
        next[slot] = offspring(population[random.pick(own.slice(0, winners))], id++);
    }
    return next;
  }
}
