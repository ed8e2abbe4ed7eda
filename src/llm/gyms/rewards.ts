// What the gyms that generate have in common.
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { mean } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import type { Request } from '../decoder.js';

export type Sampling = Omit<Request, 'prompt' | 'stop' | 'seed'>;

/** How a member generates: by its hyperparameters in training, and greedily when it is scored. */
export function samplingOf(hp: Hyperparameters, training: boolean): Sampling {
  const { maxNewTokens, minNewTokens = 0, temperature, topK, topP } = hp as Record<string, number>;
  return {
    maxNewTokens,
    minNewTokens,
    ...(training ? { temperature, topK, topP } : { temperature: 0, topK: 0, topP: 1 }),
  };
}

export function rewardOf(value: unknown): number {
  if (typeof value === 'boolean' || Number.isFinite(value)) return Number(value);
  throw new TypeError(`a reward must be a finite number, got ${show(value)}`);
}

/** The share of rewards that reach `maxReward`, as a metric, if there is one. */
export function accuracyOf(
  name: string,
  rewards: readonly (number | undefined)[],
  maxReward: number | undefined,
): Record<string, number> {
  return maxReward === undefined
    ? {}
    : { [name]: mean(rewards.map((reward = -Infinity) => Number(reward >= maxReward))) };
}
