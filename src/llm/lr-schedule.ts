// Warm-up and decay of a language model's learning rate, by the formulas of transformers' schedules.
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { BaseState } from '../agent/member/member.js';

/** Whether the learning rate differs between iterations. */
export function isScheduled({ warmupSteps, lrSchedulerType }: Hyperparameters): boolean {
  return warmupSteps !== 0 || lrSchedulerType !== 'constant';
}

/** Throws if a setting of the schedule could have no effect. */
export function assertSchedule(owner: string, { hp, schedules }: Pick<BaseState, 'hp' | 'schedules'>): void {
  if (schedules?.lr && isScheduled(hp))
    throw new TypeError(`${owner}: hp.lr has a schedule, so it takes no hp.lrSchedulerType or hp.warmupSteps`);
  if (hp.lrSchedulerType !== 'constant') return;
  const name = ['minLrRatio', 'decaySteps'].find((key) => hp[key] !== 0);
  if (name) throw new TypeError(`${owner}: hp.${name} needs a decay. Set hp.lrSchedulerType to 'linear' or 'cosine'`);
}

/**
 * The learning rate of a member that has learned for `step` iterations. `finalStep` is how many it will have when its
 * run ends, and is undefined outside a run.
 */
export function learningRateAt(hp: Hyperparameters, step: number, finalStep: number | undefined): number {
  const { lr, warmupSteps, decaySteps, minLrRatio } = hp as Record<string, number>;
  const total = (): number => {
    const steps = decaySteps || finalStep;
    if (steps !== undefined) return steps;
    throw new TypeError(
      hp.lrSchedulerType === 'constant'
        ? 'learn: outside a run, hp.warmupSteps must be a number of iterations, since there is no length to take a share of'
        : 'learn: outside a run, a decay needs hp.decaySteps, the iteration at which it ends',
    );
  };
  const warmup = warmupSteps > 0 && warmupSteps < 1 ? Math.ceil(warmupSteps * total()) : Math.floor(warmupSteps);
  const end = hp.lrSchedulerType === 'constant' ? undefined : total();
  if (step < warmup) return lr * (step / warmup);
  if (end === undefined) return lr;
  const progress = step >= end ? 1 : (step - warmup) / (end - warmup);
  const remaining = hp.lrSchedulerType === 'linear' ? 1 - progress : (1 + Math.cos(Math.PI * progress)) / 2;
  return lr * (minLrRatio + (1 - minLrRatio) * remaining);
}
