import type { Agent } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { type Member, populationSchema } from '../agent/member/member.js';
import { anyNumber, parseOptions, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';

/** One member in one generation. */
export interface MemberRecord {
  id: number;
  parent: number | null;
  /** The name of the mutation that the member got before this generation. */
  mutation: string;
  /** `-Infinity` if the member diverged. */
  fitness: number;
  hp: Hyperparameters;
  /** The widths of each network's hidden layers. */
  hidden: Record<string, number[]>;
  /** The number of trained parameters. */
  parameters: number;
  /** Means over the generation: the algorithm's losses, `trainReturn`, and the measures `trainInfo.*` and `evalInfo.*`. */
  metrics: Record<string, number>;
}

/** With `sumScores: false`, the metric named by this prefix and an agent's id holds that agent's own score. */
export const AGENT_FITNESS = 'fitness.';

export function agentFitnessesOf({ metrics }: MemberRecord): Record<string, number> {
  const own = Object.entries(metrics).filter(([name]) => name.startsWith(AGENT_FITNESS));
  return Object.fromEntries(own.map(([name, score]) => [name.slice(AGENT_FITNESS.length), score]));
}

/**
 * A generation's matches in self-play. The players are named `member SLOT`, `generation N` for the elite that took the
 * title then, `opponent INDEX` and `random`.
 */
export interface LeagueRecord {
  /** On Elo's scale, with `random` at 0. */
  ratings: Record<string, number>;
  /** The mean score of `a` against `b`, from 0 to 1. */
  results: { a: string; b: string; score: number; games: number }[];
}

export interface GenerationRecord {
  /** The generation's number, counting from 1. */
  generation: number;
  /** The steps so far for each member. */
  memberSteps: number;
  /** The steps so far, summed over the members. */
  steps: number;
  /** All the steps so far: `steps`, and those of every scoring episode. */
  totalSteps: number;
  /** The run's time so far, without the time between a stop and a resume. */
  seconds: number;
  members: MemberRecord[];
  /** @internal Whether one of `members` became the elite. Older records lack it. */
  newElite?: boolean;
  eliteId: number;
  eliteFitness: number;
  league?: LeagueRecord;
  /** The environment's options in this generation, from the curriculum's first change on. */
  envOptions?: Record<string, unknown>;
}

/** What a training function passes to a selection or mutation strategy. */
export interface EvolutionContext {
  /** Every generation so far. The last is the one that was just scored. */
  history: readonly GenerationRecord[];
  /** The run's selections so far, this one included. A language model may be scored more often. Default: one per generation. */
  selections?: number;
  /** A strategy that draws only from this stream, and keeps no other state, gives the same results after a resume. */
  random: Random;
}

/**
 * Chooses the next generation's members. `select` returns as many as it is given, and one that is listed twice is
 * copied.
 */
export interface SelectionStrategy<Hp = Hyperparameters, A = Agent<Hp>> {
  select(population: readonly A[], fitnesses: readonly number[], context: EvolutionContext): readonly Member<unknown>[];
}

/** Changes the selected members. `mutate` returns as many as it is given. */
export interface MutationStrategy<Hp = Hyperparameters, A = Agent<Hp>> {
  mutate(population: readonly A[], context: EvolutionContext): readonly Member<unknown>[];
}

/** A copy of `parent` with a new id and its own random stream. */
export function offspring<A extends Member<unknown>>(parent: A, id: number): A {
  const { state } = parent;
  const random = stream(state.seed, 'member', id, state.steps).getState();
  return parent.copy({ ...state, id, parent: state.id, copied: true, mutation: 'none', random });
}

/** Marks a member so that the next round of mutation skips it. */
export function withoutMutation<A extends Member<unknown>>(member: A): A {
  member.skipsMutation = true;
  return member;
}

/** Whether elitism kept the member. Without elitism, slot 0 holds a fresh copy like any other. */
export function isElite(member: Member<unknown>, slot: number): boolean {
  return slot === 0 && !member.state.copied;
}

const scoredSchema = z.object({ population: populationSchema, fitnesses: z.array(anyNumber) });

/** Checks the arguments of a `select`. */
export function assertScored(population: readonly unknown[], fitnesses: readonly number[]): void {
  parseOptions('select', scoredSchema, { population, fitnesses });
  if (fitnesses.length !== population.length)
    throw new RangeError(`select: got ${fitnesses.length} fitnesses for ${population.length} members`);
}

export function nextId(population: readonly { id: number }[]): number {
  return Math.max(...population.map((member) => member.id)) + 1;
}
