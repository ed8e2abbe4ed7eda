import type { Member } from '../agent/member/member.js';
import { count, parseOptions, whole, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { assertScored, type EvolutionContext, nextId, offspring, withoutMutation } from './strategy.js';

/** Each sub-population is ranked by fitness into four brackets: winners, survivors, open to migration, and losers. */
export interface MultiFrequencyOptions {
  /** For each sub-population, the number of generations between its selections, in rising order. Default `[1, 5]`. */
  intervals?: readonly number[];
  /**
   * How many members are winners, which stay and whose copies replace the losers. Default: a quarter of a
   * sub-population.
   */
  winners?: number;
  /** How many members are survivors, which stay but are not copied. Default 0. */
  survivors?: number;
  /**
   * How many members may be replaced by fitter ones from other sub-populations. Default: a quarter of a sub-population.
   */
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
 * help in the short term, such as a learning rate near zero, so some sub-populations select seldom. Only losers'
 * replacements are mutated.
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

  /**
   * Returns a new population, and leaves the given one unchanged. Without a `context`, each call counts as a
   * generation.
   */
  select<A extends Member<unknown>>(
    population: readonly A[],
    fitnesses: readonly number[],
    context?: EvolutionContext,
  ): A[] {
    assertScored(population, fitnesses);
    const { size, winners, survivors, open } = this.bracketsFor(population.length);
    const generation = context?.selections ?? context?.history.length ?? ++this.calls;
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
        // A migrant from a faster sub-population keeps its weights but takes the local best's hyperparameters, since
        // its own were selected for short-term gain.
        const { hp } = groupOf(source) < group ? population[own[0]].state : migrant.state;
        next[slot] = withoutMutation(migrant.copy({ ...migrant.state, hp }));
      }
      for (const slot of own.slice(firstOpen + open))
        next[slot] = offspring(population[random.pick(own.slice(0, winners))], id++);
    }
    return next;
  }
}
