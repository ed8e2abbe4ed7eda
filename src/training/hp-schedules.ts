// How a run moves its members' scheduled hyperparameters.
import type { AlgorithmBase } from '../agent/algorithm/definition.js';
import { scheduledValue } from '../agent/algorithm/hp-schedule.js';
import type { NumberHyperparameter } from '../agent/algorithm/hyperparameters.js';
import type { BaseState } from '../agent/member/member.js';
import { nStepOf } from './episodes/replay-options.js';
import type { Advance, Job, Progress } from './jobs/job.js';
import { memberStepsOf, type RunState, totalStepsOf } from './loop/run-state.js';
import type { Schedule } from './loop/schedule.js';
import { UNLIMITED_STEPS } from './loop/stopping.js';
import type { RunSpec } from './spec/spec.js';

/** Throws if the run could not follow a member's schedules. */
export function assertSchedulesApply(spec: RunSpec, { population }: RunState): void {
  const { owner, totalSteps } = spec;
  const names = population.flatMap(({ schedules = {} }) => Object.keys(schedules));
  if (names.length > 0 && totalSteps === UNLIMITED_STEPS)
    throw new TypeError(`${owner}: the schedule of hp.${names[0]} needs the run's length. Give totalSteps or maxSteps`);
  if (names.includes('nStep') && (spec.nStep === true || nStepOf(spec) !== undefined))
    throw new TypeError(`${owner}: the options or the buffer fix the length of returns, but hp.nStep has a schedule`);
}

/** Where the next generation lies in the run, if each member takes `budget` steps in it. */
export function progressOf({ maxSteps, totalSteps }: Schedule, run: RunState, budget: number): Progress {
  if (totalSteps === undefined)
    return { start: memberStepsOf(run) / maxSteps, end: (memberStepsOf(run) + budget) / maxSteps };
  const spent = totalStepsOf(run);
  return { start: spent / totalSteps, end: (spent + budget * run.population.length) / totalSteps };
}

/**
 * The member with its values at the start of a generation. An integer may decide the size of a batch or a
 * rollout, so it has its value at the end throughout.
 */
export function withScheduledValues<State extends BaseState>(
  state: State,
  { hyperparameters }: Pick<AlgorithmBase, 'hyperparameters'>,
  progress: Progress,
): State {
  if (!state.schedules) return state;
  const hp = { ...state.hp };
  for (const [name, schedule] of Object.entries(state.schedules)) {
    const entry = hyperparameters[name] as NumberHyperparameter;
    hp[name] = scheduledValue(schedule, entry, entry.integer ? progress.end : progress.start);
  }
  return { ...state, hp };
}

/** An `advance` for one member of a job, which also gives `set` the scheduled values after each step. */
export function followingSchedules(
  { progress, budget }: Job,
  { schedules }: BaseState,
  { hyperparameters }: Pick<AlgorithmBase, 'hyperparameters'>,
  set: (name: string, value: number) => void,
  advance: Advance,
): Advance {
  if (!schedules || !progress) return advance;
  const moving = Object.entries(schedules)
    .map(([name, schedule]) => ({ name, schedule, entry: hyperparameters[name] as NumberHyperparameter }))
    .filter(({ entry }) => !entry.integer);
  let taken = 0;
  return (steps) => {
    taken += steps;
    const now = taken < budget ? progress.start + ((progress.end - progress.start) * taken) / budget : progress.end;
    for (const { name, schedule, entry } of moving) set(name, scheduledValue(schedule, entry, now));
    return advance(steps);
  };
}
