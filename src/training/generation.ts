import type { BaseState, Member } from '../agent/member/member.js';
import type { Experience } from '../buffers/sampler.js';
import { stream } from '../core/random.js';
import { warn } from '../core/warn.js';
import { bestOf, type MemberRecord, nextId } from '../evolution/strategy.js';
import type { Diverged } from './dispatch.js';
import { nextPopulation, type Strategies } from './next-population.js';
import { memberStepsOf, type RunState, TrainingError } from './run-state.js';

/** A member after a generation's training and scoring. */
export type Scored<State> =
  | { outcome: 'done'; state: State; fitness: number; metrics: Record<string, number>; experience?: Experience }
  | Diverged<State>;

/** What a training function adds to the loop: how its members train, and how they are scored. */
export interface Trainer<State extends BaseState = BaseState> {
  /** The steps of the generation that starts after `before` steps. */
  budget(before: number): number;
  /** Whether selection and mutation come after this many steps. Default: always. */
  evolvesAfter?(steps: number): boolean;
  train(run: RunState<State>, members: State[], budget: number): Promise<Scored<State>[]>;
  /** A fresh score for a member that seems to beat the elite. Not needed where scoring has no noise. */
  confirm?(run: RunState<State>, state: State, slot: number, step: number): Promise<number>;
}

export interface Plan<A extends Member = Member> {
  /** Any member of the run. It makes the others' agents from their states. */
  kin: A;
  trainer: Trainer;
  strategies: Strategies | undefined;
  maxSteps: number;
  target: number | undefined;
}

/** The run after one more generation, and what its members gathered, which is not yet in the shared buffer. */
export interface Outcome {
  run: RunState;
  experiences: Experience[];
}

function recordOf(kin: Member, result: Scored<BaseState>, fitness: number): MemberRecord {
  const { id, parent, mutation, hp } = result.state;
  const metrics = result.outcome === 'done' ? result.metrics : {};
  return { id, parent, mutation, fitness, hp: { ...hp }, ...kin.measure(result.state), metrics };
}

function reportDivergence(results: readonly Scored<BaseState>[], generation: number, step: number): void {
  const causes = results.flatMap((result, slot) =>
    result.outcome === 'diverged' ? [`member ${slot}: ${result.cause}`] : [],
  );
  if (causes.length === results.length) {
    const cause = new Error(`${causes[0]}. Try a lower lr, or check the scale of rewards and observations`);
    throw new TrainingError(`Every member diverged in generation ${generation}`, cause, { step });
  }
  for (const cause of causes) warn(`in generation ${generation}, ${cause}; a copy of the best member replaces it`);
}

/** Selects and mutates, trains and scores, then lets the best challenge the elite. `run` is left as it is. */
export async function nextGeneration(
  { kin, trainer, strategies }: Plan,
  run: RunState,
  clock: () => number,
): Promise<Outcome> {
  const generation = run.history.length + 1;
  const before = memberStepsOf(run);
  const budget = trainer.budget(before);
  const memberSteps = before + budget;

  const evolves = trainer.evolvesAfter?.(before) ?? true;
  const members = nextPopulation(kin, run, evolves ? strategies : undefined).map(({ state }) => ({
    ...state,
    random: stream(run.seed, 'train', state.id, state.steps).getState(),
  }));
  const results = await trainer.train(run, members, budget);
  reportDivergence(results, generation, before);

  const fitnesses = results.map((result) => (result.outcome === 'done' ? result.fitness : -Infinity));
  const best = bestOf(fitnesses);
  let { elite } = run;
  if (!elite || fitnesses[best] > elite.fitness) {
    const { state } = results[best];
    const fitness = (await trainer.confirm?.(run, state, best, memberSteps)) ?? fitnesses[best];
    if (!elite || fitness > elite.fitness) elite = { state, fitness };
  }
  const record = {
    generation,
    memberSteps,
    steps: memberSteps * members.length,
    seconds: clock(),
    members: results.map((result, slot) => recordOf(kin, result, fitnesses[slot])),
    eliteId: elite.state.id,
    eliteFitness: elite.fitness,
  };
  const next = {
    ...run,
    population: results.map(({ state }) => state),
    elite,
    nextId: Math.max(run.nextId, nextId(members)),
    history: [...run.history, record],
  };
  return {
    run: next,
    experiences: results.flatMap((result) => (result.outcome === 'done' && result.experience) || []),
  };
}
