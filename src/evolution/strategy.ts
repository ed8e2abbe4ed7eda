import type { Agent } from '../agent/agent.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { type Member, populationSchema } from '../agent/member/member.js';
import { anyNumber, parseOptions, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';

/** One member in one generation. */
export interface MemberRecord {
  id: number;
  parent: number | null;
  /** The mutation that it was given before this generation. */
  mutation: string;
  /** `-Infinity` if it diverged. */
  fitness: number;
  hp: Hyperparameters;
  /** The widths of each network's hidden layers. */
  hidden: Record<string, number[]>;
  parameters: number;
  /** Means over the generation: the algorithm's losses, and `trainReturn` if an episode ended. */
  metrics: Record<string, number>;
}

/** With `sumScores: false`, a metric of this name and an agent's id holds that agent's own score. */
export const AGENT_FITNESS = 'fitness.';

export function agentFitnessesOf({ metrics }: MemberRecord): Record<string, number> {
  const own = Object.entries(metrics).filter(([name]) => name.startsWith(AGENT_FITNESS));
  return Object.fromEntries(own.map(([name, score]) => [name.slice(AGENT_FITNESS.length), score]));
}

export interface GenerationRecord {
  /** Counts from 1. */
  generation: number;
  /** Steps so far: for each member, and summed over the members. */
  memberSteps: number;
  steps: number;
  /** Time so far, interruptions aside. */
  seconds: number;
  members: MemberRecord[];
  eliteId: number;
  eliteFitness: number;
}

/** What a training function shows a strategy. */
export interface EvolutionContext {
  /** Every generation so far, the one just scored last. */
  history: readonly GenerationRecord[];
  /** Draw from this, and keep no other state, and the run stays repeatable across a resume. */
  random: Random;
}

/** Chooses who goes on. It returns as many members as it is given; one that is listed twice is copied. */
export interface SelectionStrategy<Hp = Hyperparameters, A = Agent<Hp>> {
  select(population: readonly A[], fitnesses: readonly number[], context: EvolutionContext): readonly Member<unknown>[];
}

/** Varies the selected members. It returns as many as it is given. */
export interface MutationStrategy<Hp = Hyperparameters, A = Agent<Hp>> {
  mutate(population: readonly A[], context: EvolutionContext): readonly Member<unknown>[];
}

/** A copy of `parent` that is a member in its own right, with its own id and random stream. */
export function offspring<A extends Member<unknown>>(parent: A, id: number): A {
  const { state } = parent;
  const random = stream(state.seed, 'member', id, state.steps).getState();
  return parent.copy({ ...state, id, parent: state.id, copied: true, mutation: 'none', random });
}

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

/** The index of the highest score. The first wins a tie. */
export function bestOf(scores: readonly number[]): number {
  return scores.reduce((best, score, index) => (score > scores[best] ? index : best), 0);
}
