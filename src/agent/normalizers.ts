/** The running mean and variance of each element of the observations. */
export interface ObservationStats {
  count: number;
  mean: Float64Array;
  variance: Float64Array;
}

/** The running mean square of the discounted return, and that return so far in each sub-environment. */
export interface RewardStats {
  count: number;
  meanSquare: number;
  open: Float64Array;
}

export function createObservationStats(size: number): ObservationStats {
  return { count: 0, mean: new Float64Array(size), variance: new Float64Array(size).fill(1) };
}

export function createRewardStats(): RewardStats {
  return { count: 0, meanSquare: 0, open: new Float64Array(0) };
}

/** Merges the listed elements of a flat batch into the statistics, by Chan's formula. */
export function addObservations(
  stats: ObservationStats,
  observations: Float32Array,
  elements: readonly number[],
): void {
  const size = stats.mean.length;
  const rows = observations.length / size;
  const total = stats.count + rows;
  for (const i of elements) {
    let mean = 0;
    for (let at = i; at < observations.length; at += size) mean += observations[at];
    mean /= rows;
    let squares = 0;
    for (let at = i; at < observations.length; at += size) squares += (observations[at] - mean) ** 2;
    const shift = mean - stats.mean[i];
    stats.variance[i] = (stats.variance[i] * stats.count + squares + (shift ** 2 * stats.count * rows) / total) / total;
    stats.mean[i] += (shift * rows) / total;
  }
  stats.count = total;
}

/** Writes what a network's input stage needs: it computes (observation − mean) × scale. */
export function writeScaling(
  stats: ObservationStats,
  mean: Float32Array,
  scale: Float32Array,
  elements: readonly number[],
): void {
  for (const i of elements) {
    mean[i] = stats.mean[i];
    scale[i] = 1 / Math.sqrt(stats.variance[i] + 1e-8);
  }
}

/** Consecutive steps of `numEnvs` environments, laid out as in a rollout. */
export interface RewardSteps {
  numEnvs: number;
  rewards: ArrayLike<number>;
  terminated: Uint8Array;
  truncated: Uint8Array;
}

export function addRewards(
  stats: RewardStats,
  { numEnvs, rewards, terminated, truncated }: RewardSteps,
  gamma: number,
): void {
  if (stats.open.length !== numEnvs) stats.open = new Float64Array(numEnvs);
  for (let row = 0; row < rewards.length; row++) {
    const discounted = stats.open[row % numEnvs] * gamma + rewards[row];
    stats.meanSquare += (discounted * discounted - stats.meanSquare) / ++stats.count;
    stats.open[row % numEnvs] = terminated[row] || truncated[row] ? 0 : discounted;
  }
}

/** Adds every `stride`-th reward as it is. Replayed rewards come in no order, so they have no discounted return. */
export function addSquares(stats: RewardStats, rewards: Float32Array, stride: number): void {
  for (let i = 0; i < rewards.length; i += stride)
    stats.meanSquare += (rewards[i] ** 2 - stats.meanSquare) / ++stats.count;
}

/** What rewards are divided by. A standard deviation would be zero for constant returns; this is not. */
export function rewardScale(stats: RewardStats | undefined): number {
  return stats && stats.meanSquare > 0 ? Math.sqrt(stats.meanSquare) : 1;
}
