// Sampling settings and rewards, for the gyms that generate.
import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { mean } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import type { GenerationRequest } from '../decoder.js';

export type Sampling = Omit<GenerationRequest, 'prompt' | 'stop' | 'seed'>;

/** How a member generates: by its hyperparameters in training, and greedily when it is scored. */
export function samplingOf(hp: Hyperparameters, training: boolean): Sampling {
  const { maxNewTokens, minNewTokens = 0, temperature, topK, topP } = hp as Record<string, number>;
  return {
    maxNewTokens,
    minNewTokens,
    ...(training ? { temperature, topK, topP } : { temperature: 0, topK: 0, topP: 1 }),
  };
}

export function parseReward(value: unknown): number {
  if (typeof value === 'boolean' || Number.isFinite(value)) return Number(value);
  throw new TypeError(`a reward must be a finite number, got ${show(value)}`);
}

/** A metric `name` with the share of rewards that reach `maxReward`. Without `maxReward` there is no metric. */
export function accuracyMetric(
  name: string,
  rewards: readonly (number | undefined)[],
  maxReward: number | undefined,
): Record<string, number> {
  return maxReward === undefined
    ? {}
    : { [name]: mean(rewards.map((reward = -Infinity) => Number(reward >= maxReward))) };
}
