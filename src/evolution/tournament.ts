import type { Member } from '../agent/member/member.js';
import { count, parseOptions, whole, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { isAwaitingRestart } from './stall.js';
import { assertScored, type EvolutionContext, nextId, offspring, withoutMutation } from './strategy.js';

export interface TournamentOptions {
  /** How many members each tournament draws, with replacement. Default 2. */
  size?: number;
  /** Keep the generation's best member in slot 0. Default true. */
  elitism?: boolean;
  /** Members are compared by the mean of this many of their latest fitnesses. Default 1. */
  window?: number;
  /**
   * After `Mutations` restarts a stalled search, up to this many tournaments are skipped, until fitness rises. Default
   * 2.
   */
  grace?: number;
}

const optionsSchema = z.strictObject({
  size: count.max(4096).default(2),
  elitism: z.boolean().default(true),
  window: count.default(1),
  grace: whole.default(2),
});

/** Fills each slot of the next population with a copy of the best of a few members drawn at random. */
export class TournamentSelection {
  readonly options: Readonly<Required<TournamentOptions>>;
  private calls = 0;

  constructor(options: TournamentOptions = {}) {
    this.options = Object.freeze(parseOptions('TournamentSelection', optionsSchema, options));
  }

  /** Returns a new population, and leaves the given one unchanged. A member whose fitness is not finite ranks last. */
  select<A extends Member<unknown>>(
    population: readonly A[],
    fitnesses: readonly number[],
    context?: EvolutionContext,
  ): A[] {
    assertScored(population, fitnesses);
    const { size, elitism, window, grace } = this.options;
    const random = context?.random ?? stream(population[0].state.seed, 'select', nextId(population), this.calls++);
    const recent = population.map((agent, i) =>
      [...agent.state.fitnesses, fitnesses[i]].filter(Number.isFinite).slice(-window),
    );
    const scores = recent.map((values, i) =>
      Number.isFinite(fitnesses[i]) ? values.reduce((sum, value) => sum + value, 0) / values.length : -Infinity,
    );
    const finite = [...population.keys()].filter((i) => scores[i] > -Infinity);
    const entrants = finite.length > 0 ? finite : [...population.keys()];

    // Training returns break ties. On an unsolved task every member may score the lowest return, and slot 0 would then
    // win every tie, however bad it is.
    const trainReturns = new Map(context?.history.at(-1)?.members.map(({ id, metrics }) => [id, metrics.trainReturn]));
    const tiebreak = population.map(({ id }) => trainReturns.get(id) ?? -Infinity);
    const beats = (a: number, b: number): boolean =>
      scores[a] === scores[b] ? tiebreak[a] > tiebreak[b] : scores[a] > scores[b];
    const bestOf = (slots: number[]): number => slots.reduce((best, slot) => (beats(slot, best) ? slot : best));

    if (context && isAwaitingRestart(context.history, grace)) {
      const order = [...population.keys()];
      const best = elitism ? bestOf(entrants) : 0;
      [order[0], order[best]] = [best, 0];
      return order.map((i) => withoutMutation(population[i].copy({ ...population[i].state, fitnesses: recent[i] })));
    }

    let id = nextId(population);
    return population.map((_, slot) => {
      const kept = elitism && slot === 0;
      const drawn = kept ? entrants : Array.from({ length: size }, () => random.pick(entrants));
      const winner = bestOf(drawn);
      const parent = population[winner];
      const copy = kept ? parent.copy({ ...parent.state, mutation: 'none' }) : offspring(parent, id++);
      Object.assign(copy.state, { copied: !kept, fitnesses: [...recent[winner]] });
      return copy;
    });
  }
}
