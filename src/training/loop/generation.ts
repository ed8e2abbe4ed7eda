// The phases of one generation: selection and mutation, training, scoring, and the record.

import type { BaseState, Member } from '../../agent/member/member.js';
import type { Experience } from '../../buffers/sampler.js';
import { deepEqual } from '../../core/equal.js';
import { stream } from '../../core/random.js';
import { argMax } from '../../core/statistics.js';
import { warn } from '../../core/warn.js';
import { type MemberRecord, nextId } from '../../evolution/strategy.js';
import { progressOf, withScheduledValues } from '../hp-schedules.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Trained } from '../jobs/job.js';
import type { Strategies } from '../spec/strategies.js';
import type { DataSource, Entrant, Scorer } from './contracts.js';
import { withinMeasureLimit } from './measure-limit.js';
import { TrainingError } from './result.js';
import { memberStepsOf, type RunState, totalStepsOf } from './run-state.js';
import { generationSteps, type Schedule, selectsAfter } from './schedule.js';
import { nextPopulation } from './selection.js';

export interface Phases {
  /** Any member of the run. Its `copy` makes an agent of the run's kind from a state. */
  template: Member;
  schedule: Schedule;
  strategies: Strategies | undefined;
  source: DataSource;
  scorer: Scorer;
  jobs: Dispatcher;
}

/** One member on its way through a generation. */
interface Candidate extends Entrant, Trained {
  fitness: number;
  /** Why the member diverged, if it did. It then takes no further part in the generation. */
  divergence?: string;
}

const isActive = (candidate: Candidate): boolean => candidate.divergence === undefined;

/** A member without what belongs to the environment's earlier options: its open episodes, and perhaps its fitnesses. */
function forCurrentTask(state: BaseState, { envOptions, history, elite }: RunState): BaseState {
  if (deepEqual(envOptions, history.at(-1)?.envOptions)) return state;
  const closed = { ...state, episodes: undefined, memory: undefined };
  return elite?.isStale ? { ...closed, fitnesses: [] } : closed;
}

async function train(
  { template: { algorithm }, schedule, source, scorer, jobs }: Phases,
  run: RunState,
  states: BaseState[],
  step: number,
  budget: number,
): Promise<Candidate[]> {
  const progress = progressOf(schedule, run, budget);
  jobs.common = { envOptions: run.envOptions, progress };
  jobs.startGeneration(step * states.length, (slot, trained) =>
    scorer.prefetch?.(jobs, run, { ...trained, slot }, step + budget),
  );
  const seeded = states.map((state) => ({
    ...withScheduledValues(forCurrentTask(state, run), algorithm, progress),
    random: stream(run.seed, 'train', state.id, state.steps).getState(),
  }));
  return (await source.train(jobs, run, seeded, step, budget)).map((result, slot) =>
    result.outcome === 'done'
      ? { ...result, slot, fitness: -Infinity }
      : { slot, state: result.state, metrics: {}, fitness: -Infinity, divergence: result.cause },
  );
}

/** Gives each member that has not diverged its fitness. Resolves to the elite, with a new fitness if it was scored too. */
async function score(
  { scorer, jobs }: Phases,
  run: RunState,
  all: Candidate[],
  step: number,
): Promise<RunState['elite']> {
  const active = all.filter(isActive);
  const isDue = run.elite?.isStale || scorer.rescoresElite;
  const rescored = run.elite && isDue ? [{ slot: 0, state: run.elite.state }] : [];
  const scores = await scorer.score(jobs, run, [...active, ...rescored], step);
  for (const [i, candidate] of active.entries()) {
    const result = scores[i];
    if (result.outcome === 'diverged') candidate.divergence = result.cause;
    else
      Object.assign(candidate, {
        state: result.state,
        fitness: result.fitness,
        metrics: { ...candidate.metrics, ...result.metrics },
      });
  }
  const again = scores.at(active.length);
  const fitness = again && (again.outcome === 'done' ? again.fitness : -Infinity);
  if (!run.elite || fitness === undefined) return run.elite;
  if (run.elite.isStale) {
    const { state } = run.elite;
    if (fitness === -Infinity) return undefined;
    const witness = scorer.witnessOf?.(state);
    return { state, witness, fitness: (await scorer.confirm?.(jobs, run, rescored[0], step, fitness)) ?? fitness };
  }
  const witness = run.elite.witness ?? scorer.witnessOf?.(run.elite.state);
  return fitness === run.elite.fitness && witness === run.elite.witness
    ? run.elite
    : { ...run.elite, fitness, witness };
}

function reportDivergence(all: readonly Candidate[], generation: number, step: number): void {
  const causes = all.filter((each) => !isActive(each)).map(({ slot, divergence }) => `member ${slot}: ${divergence}`);
  if (causes.length === all.length) {
    const cause = new Error(`${causes[0]}. Try a lower lr, or check the scale of rewards and observations`);
    throw new TrainingError(`Every member diverged in generation ${generation}`, cause, { step });
  }
  for (const cause of causes) warn(`in generation ${generation}, ${cause}; a copy of the best member replaces it`);
}

function recordOf(template: Member, candidate: Candidate): MemberRecord {
  const { state, fitness } = candidate;
  const { id, parent, mutation, hp } = state;
  const metrics = isActive(candidate) ? candidate.metrics : {};
  return { id, parent, mutation, fitness, hp: { ...hp }, ...template.sizeOf(state), metrics };
}

/** The run after one more generation, and what its members gathered. `run` and its buffer are left as they are. */
export async function nextGeneration(
  phases: Phases,
  run: RunState,
  clock: () => number,
): Promise<{ run: RunState; experiences: Experience[] }> {
  const { template, schedule, strategies, scorer, jobs } = phases;
  const generation = run.history.length + 1;
  const before = memberStepsOf(run);
  const memberSteps = before + generationSteps(schedule, run);

  const selections = run.history.filter((record) => selectsAfter(schedule, record.memberSteps)).length;
  const members = nextPopulation(template, run, selectsAfter(schedule, before) ? strategies : undefined, selections);
  const all = await train(
    phases,
    run,
    members.map(({ state }) => state),
    before,
    memberSteps - before,
  );
  let elite = await score(phases, run, all, memberSteps);
  reportDivergence(all, generation, before);

  const best = all[argMax(all.map(({ fitness }) => fitness))];
  if (elite && scorer.takesTitle) {
    if (scorer.takesTitle(run, best)) elite = { state: best.state, fitness: best.fitness };
  } else if (!elite || best.fitness >= elite.fitness) {
    // Among equal scores the later agent wins, since it has learned more: in a zero-sum game, every score is 0.
    const fitness = (await scorer.confirm?.(jobs, run, best, memberSteps, best.fitness)) ?? best.fitness;
    if (!elite || fitness >= elite.fitness)
      elite = { state: best.state, fitness, witness: scorer.witnessOf?.(best.state) };
  }
  const population = all.map(({ state }) => state);
  const concluded = scorer.conclude?.(run, elite.state, population);
  const record = {
    generation,
    memberSteps,
    steps: memberSteps * all.length,
    totalSteps: totalStepsOf(run) + (memberSteps - before) * all.length + jobs.scoringSteps,
    seconds: clock(),
    members: withinMeasureLimit(
      all.map((candidate) => recordOf(template, candidate)),
      run.history,
    ),
    newElite: elite.state !== run.elite?.state,
    eliteId: elite.state.id,
    eliteFitness: elite.fitness,
    ...(concluded && { league: concluded.record }),
    ...(run.envOptions && { envOptions: run.envOptions }),
  };
  return {
    run: {
      ...run,
      ...(concluded && { league: concluded.league }),
      population,
      elite,
      nextId: Math.max(run.nextId, nextId(population)),
      history: [...run.history, record],
    },
    experiences: all.filter(isActive).flatMap(({ experience }) => experience ?? []),
  };
}
