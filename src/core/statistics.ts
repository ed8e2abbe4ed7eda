export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
}

/** The population standard deviation. */
export function standardDeviation(values: readonly number[]): number {
  const average = mean(values);
  return Math.sqrt(mean(values.map((value) => (value - average) ** 2)));
}

/** The standard error of the values' mean. Infinity for fewer than two values. */
export function standardError(values: readonly number[]): number {
  return values.length < 2 ? Infinity : standardDeviation(values) / Math.sqrt(values.length - 1);
}

/** The index of the highest value. The first wins a tie. */
export function argMax(values: readonly number[]): number {
  return values.reduce((best, value, index) => (value > values[best] ? index : best), 0);
}

/** Draws an index with a probability in proportion to its weight. `uniform` is in [0, 1). */
export function drawWeighted(weights: ArrayLike<number>, uniform: number, total = sum(weights)): number {
  let left = total * uniform;
  let last = 0;
  for (let i = 0; i < weights.length; i++) {
    if (weights[i] === 0) continue;
    last = i;
    left -= weights[i];
    if (left < 0) break;
  }
  return last;
}
