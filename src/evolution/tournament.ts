import { type Member, populationSchema } from '../agent/lineage.js';
import { anyNumber, count, parseOptions, z } from '../core/options.js';
import { stream } from '../core/random.js';
import { bestOf, type EvolutionContext, nextId, offspring } from './strategy.js';

export interface TournamentOptions {
  /** How many members each tournament draws, with replacement. Default 2. */
  size?: number;
  /** Keep the generation's best in slot 0. Default true. */
  elitism?: boolean;
  /** Members are compared by the mean of this many of their latest fitnesses. Default 1. */
  window?: number;
}

const optionsSchema = z.strictObject({
  size: count.max(4096).default(2),
  elitism: z.boolean().default(true),
  window: count.default(1),
});

const argumentsSchema = z.object({
  population: populationSchema,
  fitnesses: z.array(anyNumber),
});

/** Fills each slot of the next population with a copy of the best of a few members drawn at random. */
export class TournamentSelection {
  readonly options: Readonly<Required<TournamentOptions>>;
  private calls = 0;

  constructor(options: TournamentOptions = {}) {
    this.options = Object.freeze(parseOptions('TournamentSelection', optionsSchema, options));
  }

  /** A new population; the given one is left as it is. A member whose fitness is not finite ranks last. */
  select<A extends Member<unknown>>(
    population: readonly A[],
    fitnesses: readonly number[],
    context?: EvolutionContext,
  ): A[] {
    parseOptions('select', argumentsSchema, { population, fitnesses });
    if (fitnesses.length !== population.length) {
      throw new RangeError(`select: got ${fitnesses.length} fitnesses for ${population.length} members`);
    }
    const { size, elitism, window } = this.options;
    const random = context?.random ?? stream(population[0].state.seed, 'select', nextId(population), this.calls++);
    const recent = population.map((agent, i) =>
      [...agent.state.fitnesses, fitnesses[i]].filter(Number.isFinite).slice(-window),
    );
    const scores = recent.map((values, i) =>
      Number.isFinite(fitnesses[i]) ? values.reduce((sum, value) => sum + value, 0) / values.length : -Infinity,
    );
    const sound = [...population.keys()].filter((i) => scores[i] > -Infinity);
    const entrants = sound.length > 0 ? sound : [...population.keys()];

    let id = nextId(population);
    return population.map((_, slot) => {
      const kept = elitism && slot === 0;
      const drawn = kept ? entrants : Array.from({ length: size }, () => random.pick(entrants));
      const winner = drawn[bestOf(drawn.map((i) => scores[i]))];
      const parent = population[winner];
      const copy = kept ? parent.copy({ ...parent.state, mutation: 'none' }) : offspring(parent, id++);
      Object.assign(copy.state, { copied: !kept, fitnesses: [...recent[winner]] });
      return copy;
    });
  }
}
