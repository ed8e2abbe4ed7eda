// The user's own measures: the numbers and booleans in the last `info` of an episode.
import { isRecord } from '../core/options.js';
import { warnOnce } from '../core/warn.js';

export type Measure = [name: string, value: number];

/** A member's metric is named by one of these prefixes and a measure, for its training and its scoring episodes. */
export const [TRAIN_INFO, EVAL_INFO] = ['trainInfo.', 'evalInfo.'];

const MAX_MEASURES = 32;
const VALID_NAME = /^[^\p{C}\p{Zl}\p{Zp}]{1,64}$/u;

/** The measure that a metric is named after, if any. */
export function measureOf(metric: string): string | undefined {
  const prefix = [TRAIN_INFO, EVAL_INFO].find((each) => metric.startsWith(each));
  return prefix && metric.slice(prefix.length);
}

/** Adds `name` to `names` if there is room. Returns whether it is among them. */
export function admit(names: Set<string>, name: string): boolean {
  if (names.size < MAX_MEASURES) names.add(name);
  if (names.has(name)) return true;
  warnOnce(`episodes end with more than ${MAX_MEASURES} different numbers in info. Only the first ones are reported`);
  return false;
}

/** The finite numbers of an `info`, with true as 1 and false as 0. */
export function measuresIn(info: unknown): Measure[] {
  const measures: Measure[] = [];
  for (const [name, given] of isRecord(info) && !(Symbol.iterator in info) ? Object.entries(info) : []) {
    const value = typeof given === 'boolean' || typeof given === 'bigint' ? Number(given) : given;
    if (typeof value !== 'number' || !Number.isFinite(value)) continue;
    if (VALID_NAME.test(name)) measures.push([name, value]);
    else warnOnce('a number in info is not reported, as its name is not 1 to 64 printable characters');
  }
  return measures;
}

/** Averages each measure over the episodes that have it. */
export class MeasureMeans {
  private readonly names = new Set<string>();
  private readonly totals = new Map<string, { sum: number; count: number }>();

  add(measures: readonly Measure[] = []): this {
    for (const [name, value] of measures) {
      if (!admit(this.names, name)) continue;
      const { sum, count } = this.totals.get(name) ?? { sum: 0, count: 0 };
      this.totals.set(name, { sum: sum + value, count: count + 1 });
    }
    return this;
  }

  get measures(): Measure[] {
    return [...this.totals].map(([name, { sum, count }]) => [name, sum / count]);
  }

  /** The means, each named by `prefix` and its measure. */
  named(prefix: string): Record<string, number> {
    return Object.fromEntries(this.measures.map(([name, mean]) => [prefix + name, mean]));
  }
}
