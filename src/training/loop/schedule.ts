/** When a run scores, selects and ends. All counts are steps per member. */
export interface Schedule {
  maxSteps: number;
  evoSteps: number;
  /** Steps between scorings, where those may come more often than selections. */
  evaluationInterval?: number;
  /** A generation's steps are rounded up to a multiple of this, such as the copies of a vectorised environment. */
  stride?: number;
  /** The steps of one round, after which members exchange experience. Default: a whole generation. */
  roundSteps?: number;
}

/** The length of the generation that starts after `before` steps. */
export function generationSteps(schedule: Schedule, before: number): number {
  const { maxSteps, evoSteps, evaluationInterval, stride = 1 } = schedule;
  if (evaluationInterval === undefined) return Math.ceil(Math.min(evoSteps, maxSteps - before) / stride) * stride;
  // Members are scored at every multiple of either interval, so that selection always has fresh scores.
  return Math.min(maxSteps - before, ...[evoSteps, evaluationInterval].map((every) => every - (before % every)));
}

/** Whether selection and mutation follow the generation that ended after `steps` steps. */
export function selectsAfter({ evoSteps, evaluationInterval }: Schedule, steps: number): boolean {
  return evaluationInterval === undefined || steps % evoSteps === 0;
}
