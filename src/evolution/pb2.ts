import { type Member, populationSchema } from '../agent/member/member.js';
import { count, parseOptions, z } from '../core/options.js';
import type { Random } from '../core/random.js';
import { deviation, mean } from '../core/statistics.js';
import { fitProcess, type Site } from './gaussian-process.js';
import { type Dimension, dimensionsOf, reflect } from './search-space.js';
import { type EvolutionContext, type GenerationRecord, isElite } from './strategy.js';

export interface PB2Options {
  /** How many standard deviations of doubt are added to a proposal's expected gain. Default 1. */
  exploration?: number;
  /** The model is fitted to this many of the latest results, one for each member and generation. Default 100. */
  memory?: number;
}

const optionsSchema = z.strictObject({
  exploration: z.number().min(0).default(1),
  memory: count.max(1000).default(100),
});

/** The bound is maximised over random points, and then over points near the best of those. */
const SEARCH = { random: 200, near: 100, step: 0.1 };

/** What one generation of training with `hp` did to a lineage's fitness. */
interface Result {
  time: number;
  hp: Record<string, unknown>;
  before: number;
  gain: number;
}

function latestResults(history: readonly GenerationRecord[], limit: number): Result[] {
  const results: Result[] = [];
  for (let time = history.length - 1; time >= 0 && results.length < limit; time--) {
    const sound = history[time].members.filter(({ fitness }) => Number.isFinite(fitness));
    const earlier = new Map(history[time - 1]?.members.map(({ id, fitness }) => [id, fitness]));
    // Untrained members have no score, so the first generation's are compared with their mean.
    const usual = mean(sound.map(({ fitness }) => fitness));
    const worst = Math.min(...sound.map(({ fitness }) => fitness));
    for (const { id, parent, hp, fitness } of history[time].members) {
      const before = earlier.get(id) ?? earlier.get(parent ?? id) ?? usual;
      // Values that made a member diverge count as the generation's worst, or they would stay unexplored and tempting.
      const gain = Math.max(fitness, Math.min(worst, before)) - before;
      if (Number.isFinite(gain)) results.push({ time, hp, before, gain });
    }
  }
  return results.slice(0, limit);
}

function maximize(score: (position: number[]) => number, size: number, random: Random): number[] {
  let best: number[] = [];
  let highest = -Infinity;
  for (let tried = 0; tried < SEARCH.random + SEARCH.near; tried++) {
    const position =
      tried < SEARCH.random
        ? Array.from({ length: size }, () => random.uniform())
        : best.map((at) => reflect(at + SEARCH.step * random.normal()));
    const value = score(position);
    if (value > highest) [best, highest] = [position, value];
  }
  return best;
}

/**
 * Population-based bandits (Parker-Holder et al. 2020). A Gaussian process learns from the run's history how much
 * fitness a generation gains, given the hyperparameters and the fitness before it. Each copy that selection made takes
 * the values with the highest upper confidence bound. Networks are left alone.
 */
export class PB2Mutations {
  readonly options: Readonly<Required<PB2Options>>;

  constructor(options: PB2Options = {}) {
    this.options = Object.freeze(parseOptions('PB2Mutations', optionsSchema, options));
  }

  /** @internal Throws unless the member has ranges to tune in. */
  dimensionsFor(member: Member<unknown>): Dimension[] {
    const dimensions = dimensionsOf(member);
    if (dimensions.length === 0)
      throw new TypeError('PB2Mutations: no hyperparameter is searched. Give createPopulation a range in search');
    const stepped = dimensions.find(({ range }) => range.shrinkFactor ?? range.growFactor);
    if (stepped)
      throw new TypeError(
        `PB2Mutations: it proposes any value in a range, so search.${stepped.name} can't have factors`,
      );
    return dimensions;
  }

  /** A new population; the given one is left as it is. It needs the `context` that a training function passes. */
  mutate<A extends Member<unknown>>(population: readonly A[], context: EvolutionContext): A[] {
    parseOptions('mutate', z.object({ population: populationSchema }), { population });
    if (!context?.history)
      throw new TypeError("PB2Mutations: mutate needs a context, { history, random }, with the run's generations");
    const { history, random } = context;
    const dimensions = this.dimensionsFor(population[0]);
    const results = latestResults(history, this.options.memory);

    const latest = new Map(history.at(-1)?.members.map(({ id, fitness }) => [id, fitness]));
    const levels = [...results.map(({ before }) => before), ...latest.values()].filter(Number.isFinite);
    const [lowest, highest] = [Math.min(...levels), Math.max(...levels)];
    const siteOf = (time: number, before: number, position: number[]): Site => ({
      time,
      position: [...position, highest > lowest ? (Math.max(before, lowest) - lowest) / (highest - lowest) : 0],
    });
    const positionOf = (hp: Result['hp']): number[] => dimensions.map(({ name, toUnit }) => toUnit(Number(hp[name])));
    const gains = results.map(({ gain }) => gain);
    const [usual, spread] = [mean(gains), deviation(gains) || 1];
    const model = fitProcess(
      results.map(({ time, hp, before, gain }) => ({
        ...siteOf(time, before, positionOf(hp)),
        value: (gain - usual) / spread,
      })),
    );

    const next = ({ id, parent }: A, position: number[]): Site =>
      siteOf(history.length, latest.get(id) ?? latest.get(parent ?? id) ?? highest, position);
    // Values that are about to be tried lose their doubt and keep their mean, which spreads the proposals out.
    let pending = 0;
    const reserve = (site: Site): void => {
      if (pending++ < this.options.memory) model.observe(site, model.predict(site).mean);
    };
    const stays = population.map((agent, slot) => agent.skipsMutation || isElite(agent, slot));
    for (const [slot, agent] of population.entries()) if (stays[slot]) reserve(next(agent, positionOf(agent.state.hp)));

    return population.map((agent, slot) => {
      if (stays[slot]) return agent.copy({ ...agent.state, mutation: 'none' });
      const bound = (position: number[]): number => {
        const { mean, deviation } = model.predict(next(agent, position));
        return mean + this.options.exploration * deviation;
      };
      const position = maximize(bound, dimensions.length, random);
      const hp = { ...agent.state.hp };
      for (const [i, { name, fromUnit }] of dimensions.entries()) hp[name] = fromUnit(position[i]);
      reserve(next(agent, positionOf(hp)));
      return agent.copy({ ...agent.state, hp, mutation: 'pb2' });
    });
  }
}
