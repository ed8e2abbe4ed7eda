// The phases of one generation: selection and mutation, training in rounds, scoring, and the record.
import { Means } from '../../agent/learning/updates.js';
import type { BaseState, Member } from '../../agent/member/member.js';
import type { Experience } from '../../buffers/sampler.js';
import { stream } from '../../core/random.js';
import { warn } from '../../core/warn.js';
import type { Device } from '../../engine/index.js';
import { argMax, type MemberRecord, nextId } from '../../evolution/strategy.js';
import type { Dispatcher } from '../jobs/dispatcher.js';
import type { Job, Trained } from '../jobs/job.js';
import type { Strategies } from '../spec/strategies.js';
import type { DataSource, Entrant, Scorer } from './contracts.js';
import { TrainingError } from './result.js';
import { memberStepsOf, type RunState } from './run-state.js';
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
  device: Device;
}

/** One member on its way through a generation. */
interface Candidate extends Entrant {
  trainMetrics: Means;
  scoreMetrics?: Record<string, number>;
  /** What the member gathered in each round. */
  experiences: Experience[];
  fitness: number;
  /** Why the member diverged, if it did. It then takes no further part in the generation. */
  divergence?: string;
}

const isActive = (candidate: Candidate): boolean => candidate.divergence === undefined;

/** Trains the members from step `first` to step `last`. Each round's jobs get the last round's experience. */
async function train(phases: Phases, run: RunState, all: Candidate[], first: number, last: number): Promise<void> {
  const { schedule, source, jobs, device } = phases;
  const { roundSteps = last - first } = schedule;
  for (let step = first; step < last; step += roundSteps) {
    const active = all.filter(isActive);
    const received = active.flatMap(({ experiences }) => experiences.slice(-1));
    const budget = Math.min(roundSteps, last - step);
    const inputs = source.inputs(
      run,
      active.map(({ state }) => state),
      step,
    );
    const round = active.map(
      ({ slot, state, carried }, i): Job => ({
        phase: 'training',
        slot,
        state,
        budget,
        device,
        carried,
        received,
        ...inputs[i],
      }),
    );
    for (const [i, result] of (await jobs.runRound<Trained>(round, step, step * all.length)).entries()) {
      const candidate = active[i];
      candidate.state = result.state;
      if (result.outcome === 'diverged') candidate.divergence = result.cause;
      else {
        candidate.carried = result.carried;
        candidate.trainMetrics.addAll(result.metrics);
        if (result.experience) candidate.experiences.push(result.experience);
      }
    }
  }
}

/** Gives each member that has not diverged its fitness. Resolves to the elite, with a new fitness if it was scored too. */
async function score(
  { scorer, jobs }: Phases,
  run: RunState,
  all: Candidate[],
  step: number,
): Promise<RunState['elite']> {
  const active = all.filter(isActive);
  const rescored = run.elite && scorer.rescoresElite?.(run) ? [{ slot: 0, state: run.elite.state }] : [];
  const scores = await scorer.score(jobs, run, [...active, ...rescored], step);
  for (const [i, candidate] of active.entries()) {
    const result = scores[i];
    if (result.outcome === 'diverged') candidate.divergence = result.cause;
    else Object.assign(candidate, { state: result.state, fitness: result.fitness, scoreMetrics: result.metrics });
  }
  const again = scores.at(active.length);
  return again
    ? { state: rescored[0].state, fitness: again.outcome === 'done' ? again.fitness : -Infinity }
    : run.elite;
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
  const metrics = isActive(candidate) ? { ...candidate.trainMetrics.values, ...candidate.scoreMetrics } : {};
  return { id, parent, mutation, fitness, hp: { ...hp }, ...template.sizeOf(state), metrics };
}

function candidateOf(seed: number, state: BaseState, slot: number): Candidate {
  const random = stream(seed, 'train', state.id, state.steps).getState();
  return { slot, state: { ...state, random }, trainMetrics: new Means(), experiences: [], fitness: -Infinity };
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
  const memberSteps = before + generationSteps(schedule, before);

  const members = nextPopulation(template, run, selectsAfter(schedule, before) ? strategies : undefined);
  const all = members.map(({ state }, slot) => candidateOf(run.seed, state, slot));
  await train(phases, run, all, before, memberSteps);
  let elite = await score(phases, run, all, memberSteps);
  reportDivergence(all, generation, before);

  const best = all[argMax(all.map(({ fitness }) => fitness))];
  if (!elite || best.fitness > elite.fitness) {
    const fitness = (await scorer.confirm?.(jobs, run, best, memberSteps)) ?? best.fitness;
    if (!elite || fitness > elite.fitness) elite = { state: best.state, fitness };
  }
  const record = {
    generation,
    memberSteps,
    steps: memberSteps * all.length,
    seconds: clock(),
    members: all.map((candidate) => recordOf(template, candidate)),
    eliteId: elite.state.id,
    eliteFitness: elite.fitness,
  };
  const population = all.map(({ state }) => state);
  return {
    run: {
      ...run,
      population,
      elite,
      nextId: Math.max(run.nextId, nextId(population)),
      history: [...run.history, record],
    },
    experiences: all.filter(isActive).flatMap(({ experiences }) => experiences),
  };
}
