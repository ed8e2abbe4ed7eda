import type { Spread } from './data.js';

/** Of the finite values. Undefined if there is none. */
export function spreadOf(values: readonly unknown[]): Spread | undefined {
  const sorted = Float64Array.from(values.filter(Number.isFinite) as number[]).sort();
  const last = sorted.length - 1;
  if (last < 0) return undefined;
  return [sorted[0], sorted[Math.floor(last / 2)] / 2 + sorted[Math.ceil(last / 2)] / 2, sorted[last]];
}
