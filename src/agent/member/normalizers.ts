/** The running mean and variance of each element of the observations. */
export interface ObservationStats {
  count: number;
  /** In a team, for each agent, the number of observations in which that agent acted. */
  agentCounts?: number[];
  mean: Float64Array;
  variance: Float64Array;
}

/** The running mean square of the discounted return. */
export interface RewardStats {
  count: number;
  meanSquare: number;
  /** The discounted return so far of each sub-environment's unfinished episode. */
  open: Float64Array;
}

export function createObservationStats(size: number, agents?: number): ObservationStats {
  return {
    count: 0,
    ...(agents && { agentCounts: new Array<number>(agents).fill(0) }),
    mean: new Float64Array(size),
    variance: new Float64Array(size).fill(1),
  };
}

export function createRewardStats(): RewardStats {
  return { count: 0, meanSquare: 0, open: new Float64Array(0) };
}

/** The indices of the elements of an observation that have running statistics. */
export interface TrackedElements {
  elements: number[];
  /** In a team, the agent that the elements belong to. A row counts only if its element `actingAt` is 1. */
  agent?: { index: number; actingAt: number };
}

/** Merges a flat batch into the statistics, by Chan's formula. */
export function addObservations(
  stats: ObservationStats,
  observations: Float32Array,
  { elements, agent }: TrackedElements,
): void {
  const size = stats.mean.length;
  const isCounted = (start: number): boolean => !agent || observations[start + agent.actingAt] === 1;
  let rows = 0;
  for (let start = 0; start < observations.length; start += size) if (isCounted(start)) rows++;
  if (rows === 0) return;
  const count = agent ? (stats.agentCounts?.[agent.index] ?? 0) : stats.count;
  const total = count + rows;
  const countsEveryRow = rows * size === observations.length;
  for (const i of elements) {
    let mean = 0;
    for (let at = i; at < observations.length; at += size)
      if (countsEveryRow || isCounted(at - i)) mean += observations[at];
    mean /= rows;
    let squares = 0;
    for (let at = i; at < observations.length; at += size)
      if (countsEveryRow || isCounted(at - i)) squares += (observations[at] - mean) ** 2;
    const shift = mean - stats.mean[i];
    stats.variance[i] = (stats.variance[i] * count + squares + (shift ** 2 * count * rows) / total) / total;
    stats.mean[i] += (shift * rows) / total;
  }
  if (agent && stats.agentCounts) stats.agentCounts[agent.index] = total;
  else stats.count = total;
}

/** Writes the `mean` and `scale` with which a traced program normalises: (observation − mean) × scale. */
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
  /** In a team, 1 for each row whose agent is not in the episode. */
  absent?: Uint8Array;
}

/** Adds the discounted return after each step to the statistics. */
export function addRewards(
  stats: RewardStats,
  { numEnvs, rewards, terminated, truncated, absent }: RewardSteps,
  gamma: number,
): void {
  if (stats.open.length !== numEnvs) stats.open = new Float64Array(numEnvs);
  for (let row = 0; row < rewards.length; row++) {
    if (absent?.[row]) continue;
    const discounted = stats.open[row % numEnvs] * gamma + rewards[row];
    stats.meanSquare += (discounted * discounted - stats.meanSquare) / ++stats.count;
    stats.open[row % numEnvs] = terminated[row] || truncated[row] ? 0 : discounted;
  }
}

/**
 * Adds every `stride`-th reward to the statistics, undiscounted: replayed rewards come in no order, so have no return.
 */
export function addReplayedRewards(stats: RewardStats, rewards: Float32Array, stride: number): void {
  for (let i = 0; i < rewards.length; i += stride)
    stats.meanSquare += (rewards[i] ** 2 - stats.meanSquare) / ++stats.count;
}

/** What rewards are divided by: the root mean square, since a standard deviation would be zero for constant returns. */
export function rewardScale(stats: RewardStats | undefined): number {
  return stats && stats.meanSquare > 0 ? Math.sqrt(stats.meanSquare) : 1;
}
