import { memberStepsOf, type RunState } from './run-state.js';

/** When a run scores, selects and ends. All counts are steps per member. */
export interface Schedule {
  maxSteps: number;
  evoSteps: number;
  /** Steps between scorings, where those may come more often than selections. */
  evaluationInterval?: number;
  /** A generation's steps are rounded up to a multiple of this, such as the copies of a vectorised environment. */
  stride?: number;
  /** All the run's steps, over its members and with scoring, where those decide its end. */
  totalSteps?: number;
  /** The length of the generation that starts at `step`, where it varies. With `totalSteps`, `maxSteps` is an estimate. */
  withinBudget?(run: RunState, step: number): number;
}

/** The length of a run's next generation. */
export function generationSteps(schedule: Schedule, run: RunState): number {
  const before = memberStepsOf(run);
  if (schedule.withinBudget) return schedule.withinBudget(run, before);
  const { maxSteps, evoSteps, evaluationInterval, stride = 1 } = schedule;
  if (evaluationInterval === undefined) return Math.ceil(Math.min(evoSteps, maxSteps - before) / stride) * stride;
  // Members are scored at every multiple of either interval, so that selection always has fresh scores.
  return Math.min(maxSteps - before, ...[evoSteps, evaluationInterval].map((every) => every - (before % every)));
}

/** Whether selection and mutation follow the generation that ended after `steps` steps. */
export function selectsAfter({ evoSteps, evaluationInterval }: Schedule, steps: number): boolean {
  return evaluationInterval === undefined || steps % evoSteps === 0;
}
