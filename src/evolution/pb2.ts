import { type Member, populationSchema } from '../agent/member/member.js';
import { deepEqual } from '../core/equal.js';
import { count, parseOptions, z } from '../core/options.js';
import type { Random } from '../core/random.js';
import { mean, standardDeviation } from '../core/statistics.js';
import { fitProcess, type Point } from './gaussian-process.js';
import { type Dimension, dimensionsOf, reflect } from './search-space.js';
import { type EvolutionContext, type GenerationRecord, isElite } from './strategy.js';

export interface PB2Options {
  /** The upper confidence bound is the predicted gain plus this many standard deviations. Default 1. */
  exploration?: number;
  /** The model is fitted to this many of the latest results, one for each member and generation. Default 100. */
  memory?: number;
}

const optionsSchema = z.strictObject({
  exploration: z.number().min(0).default(1),
  memory: count.max(1000).default(100),
});

/** `maximize` tries `random` uniform points, and then `near` points, each a Gaussian `step` from the best so far. */
const SEARCH = { random: 200, near: 100, step: 0.1 };

/** One member in one generation: training with `hp` changed its fitness from `before` by `gain`. */
interface FitnessChange {
  time: number;
  hp: Record<string, unknown>;
  before: number;
  gain: number;
}

function latestChanges(history: readonly GenerationRecord[], limit: number): FitnessChange[] {
  const changes: FitnessChange[] = [];
  for (let time = history.length - 1; time >= 0 && changes.length < limit; time--) {
    const finite = history[time].members.filter(({ fitness }) => Number.isFinite(fitness));
    const previous = deepEqual(history[time - 1]?.envOptions, history[time].envOptions) ? history[time - 1] : undefined;
    const earlier = new Map(previous?.members.map(({ id, fitness }) => [id, fitness]));
    // The first generation on a task has no earlier fitnesses, so its gains are measured from its mean fitness.
    const average = mean(finite.map(({ fitness }) => fitness));
    const worst = Math.min(...finite.map(({ fitness }) => fitness));
    for (const { id, parent, hp, fitness } of history[time].members) {
      const before = earlier.get(id) ?? earlier.get(parent ?? id) ?? average;
      // A member that diverged counts as the generation's worst. If it were left out, its hyperparameters would look
      // unexplored and be proposed again.
      const gain = Math.max(fitness, Math.min(worst, before)) - before;
      if (Number.isFinite(gain)) changes.push({ time, hp, before, gain });
    }
  }
  return changes.slice(0, limit);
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
 * the values with the highest upper confidence bound. Networks are not mutated.
 */
export class PB2Mutations {
  readonly options: Readonly<Required<PB2Options>>;

  constructor(options: PB2Options = {}) {
    this.options = Object.freeze(parseOptions('PB2Mutations', optionsSchema, options));
  }

  /** @internal The member's searched hyperparameters. Throws if there are none, or if a range has step factors. */
  dimensionsFor(member: Member<unknown>): Dimension[] {
    const dimensions = dimensionsOf(member);
    if (dimensions.length === 0)
      throw new TypeError('PB2Mutations: no hyperparameter is searched. Give createPopulation a range in search');
    const withFactors = dimensions.find(({ range }) => range.shrinkFactor ?? range.growFactor);
    if (withFactors)
      throw new TypeError(
        `PB2Mutations: it proposes any value in a range, so search.${withFactors.name} can't have factors`,
      );
    return dimensions;
  }

  /**
   * Returns a new population, and leaves the given one unchanged. Needs the `context` that a training function passes.
   */
  mutate<A extends Member<unknown>>(population: readonly A[], context: EvolutionContext): A[] {
    parseOptions('mutate', z.object({ population: populationSchema }), { population });
    if (!context?.history)
      throw new TypeError("PB2Mutations: mutate needs a context, { history, random }, with the run's generations");
    const { history, random } = context;
    const dimensions = this.dimensionsFor(population[0]);
    const changes = latestChanges(history, this.options.memory);

    const latest = new Map(history.at(-1)?.members.map(({ id, fitness }) => [id, fitness]));
    const fitnesses = [...changes.map(({ before }) => before), ...latest.values()].filter(Number.isFinite);
    const [lowest, highest] = [Math.min(...fitnesses), Math.max(...fitnesses)];
    const pointOf = (time: number, before: number, position: number[]): Point => ({
      time,
      position: [...position, highest > lowest ? (Math.max(before, lowest) - lowest) / (highest - lowest) : 0],
    });
    const positionOf = (hp: FitnessChange['hp']): number[] =>
      dimensions.map(({ name, toUnit }) => toUnit(Number(hp[name])));
    const gains = changes.map(({ gain }) => gain);
    const [average, spread] = [mean(gains), standardDeviation(gains) || 1];
    const model = fitProcess(
      changes.map(({ time, hp, before, gain }) => ({
        ...pointOf(time, before, positionOf(hp)),
        value: (gain - average) / spread,
      })),
    );

    const nextPoint = ({ id, parent }: A, position: number[]): Point =>
      pointOf(history.length, latest.get(id) ?? latest.get(parent ?? id) ?? highest, position);
    // Hyperparameters that are about to be tried are observed at their predicted mean. That lowers the variance around
    // them, and so spreads the proposals out.
    let pending = 0;
    const addPending = (point: Point): void => {
      if (pending++ < this.options.memory) model.observe(point, model.predict(point).mean);
    };
    const isKept = population.map((agent, slot) => agent.skipsMutation || isElite(agent, slot));
    for (const [slot, agent] of population.entries())
      if (isKept[slot]) addPending(nextPoint(agent, positionOf(agent.state.hp)));

    return population.map((agent, slot) => {
      if (isKept[slot]) return agent.copy({ ...agent.state, mutation: 'none' });
      const bound = (position: number[]): number => {
        const { mean, deviation } = model.predict(nextPoint(agent, position));
        return mean + this.options.exploration * deviation;
      };
      const position = maximize(bound, dimensions.length, random);
      const hp = { ...agent.state.hp };
      for (const [i, { name, fromUnit }] of dimensions.entries()) hp[name] = fromUnit(position[i]);
      addPending(nextPoint(agent, positionOf(hp)));
      return agent.copy({ ...agent.state, hp, mutation: 'pb2' });
    });
  }
}
