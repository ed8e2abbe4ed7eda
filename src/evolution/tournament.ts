import type { Member } from '../agent/member/member.js';
import type { MemberState } from '../agent/member/state.js';
import { count, parseOptions, whole, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { mean } from '../core/statistics.js';
import { recombine } from './recombination.js';
import { isAwaitingRestart } from './stall.js';
import { assertScored, type EvolutionContext, nextId, offspring, withoutMutation } from './strategy.js';

export interface TournamentOptions {
  /** How many members each tournament draws, with replacement. Default 2, or 16 where members share. */
  size?: number;
  /**
   * Keep the generation's best member in slot 0. Of on-policy members that share, keep the better half, and average
   * each one's weights with its relatives'. Default true.
   */
  elitism?: boolean;
  /** Members are compared by the mean of this many of their latest fitnesses. Default 1. */
  window?: number;
  /**
   * After `Mutations` restarts a stalled search, up to this many tournaments are skipped, until fitness rises. Default
   * 0, or 2 where members share.
   */
  grace?: number;
}

const optionsSchema = z.strictObject({
  size: count.max(4096).default(2),
  elitism: z.boolean().default(true),
  window: count.default(1),
  grace: whole.default(0),
});

/**
 * Members that share learn from the same steps, so a new one does best to start from one of the very best. Their
 * generations are too short for a restart to show an effect in one.
 */
const SHARING_DEFAULTS = { size: 16, grace: 2 };

/** Fills each slot of the next population with a copy of the best of a few members drawn at random. */
export class TournamentSelection {
  readonly options: Readonly<Required<TournamentOptions>>;
  private readonly given: TournamentOptions;
  private isSharing = false;
  private calls = 0;

  constructor(options: TournamentOptions = {}) {
    this.options = Object.freeze(parseOptions('TournamentSelection', optionsSchema, options));
    this.given = { ...options };
  }

  /** @internal This selection with the defaults of members that share. */
  forSharing(): TournamentSelection {
    if (this.constructor !== TournamentSelection) return this;
    const { size = SHARING_DEFAULTS.size, grace = SHARING_DEFAULTS.grace } = this.given;
    const selection = new TournamentSelection({ ...this.options, size, grace });
    selection.isSharing = true;
    return selection;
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
    const scores = recent.map((values, i) => (Number.isFinite(fitnesses[i]) ? mean(values) : -Infinity));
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

    const ranked = entrants.toSorted((a, b) => Number(beats(b, a)) - Number(beats(a, b)));
    // Shared rollouts come only from the living members, so one lucky score must not replace them all.
    const sharesRollouts = this.isSharing && population[0].algorithm.kind === 'on-policy';
    const survivors = elitism ? ranked.slice(0, sharesRollouts ? Math.floor(population.length / 2) : 1) : [];
    const rankedStates = ranked.map((i) => population[i].state as MemberState);
    let id = nextId(population);
    return population.map((_, slot) => {
      const kept = slot < survivors.length;
      const winner = survivors[slot] ?? bestOf(Array.from({ length: size }, () => random.pick(entrants)));
      const parent = population[winner];
      const copy = kept ? parent.copy({ ...parent.state, mutation: 'none' }) : offspring(parent, id++);
      Object.assign(copy.state, { copied: !kept, fitnesses: [...recent[winner]] });
      if (sharesRollouts && elitism)
        (copy.state as MemberState).networks = recombine(parent.state as MemberState, rankedStates, true);
      return kept && slot > 0 ? withoutMutation(copy) : copy;
    });
  }
}
