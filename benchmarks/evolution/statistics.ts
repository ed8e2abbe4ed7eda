import { stream } from '#src/core/random.js';

export interface Estimate {
  value: number;
  low: number;
  high: number;
}

const RESAMPLES = 10_000;

/** The mean of the middle half. As in SciPy's `trim_mean`, a quarter of the count, rounded down, goes from each end. */
export function interquartileMean(values: readonly number[]): number {
  const cut = Math.floor(values.length / 4);
  const middle = values.toSorted((a, b) => a - b).slice(cut, values.length - cut);
  return middle.reduce((total, value) => total + value, 0) / middle.length;
}

/** The chance that a value of `ours` is above one of `theirs`. A tie counts as half. */
export function chanceOfImprovement(ours: readonly number[], theirs: readonly number[]): number {
  let wins = 0;
  for (const one of ours) for (const other of theirs) wins += one > other ? 1 : one === other ? 0.5 : 0;
  return wins / (ours.length * theirs.length);
}

/** A statistic of the seeds, with its 95% percentile bootstrap interval. */
export function bootstrap<T>(samples: readonly T[], statistic: (samples: readonly T[]) => number): Estimate {
  const random = stream(0, 'bootstrap');
  const values = Float64Array.from({ length: RESAMPLES }, () => statistic(samples.map(() => random.pick(samples))));
  values.sort();
  return { value: statistic(samples), low: values[0.025 * RESAMPLES], high: values[0.975 * RESAMPLES - 1] };
}
