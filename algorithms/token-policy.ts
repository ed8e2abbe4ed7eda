// What GRPO, LLMPPO and LLMREINFORCE share.
import type { ScoredRollout, TokenBatch } from '../src/agent/algorithm/llm-definition.js';
import { clip, type Tensor, tf } from '../src/engine/index.js';

export const CLIP_COEF = {
  default: 0.2,
  min: 0,
  description: "PPO's clip range ε: the probability ratio is clipped to 1 ± ε.",
} as const;

export const KL_BETA = {
  default: 0,
  min: 0,
  scale: 'log',
  description: 'The weight of the KL divergence from the reference policy. 0 saves a forward pass.',
} as const;

const mean = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0) / values.length;

/**
 * Returns a function that subtracts the mean of `sample` and, with `scale`, divides by its standard deviation. If the
 * sample's values are all equal, the function returns 0.
 */
export function standardizer(sample: readonly number[], scale = true): (value: number) => number {
  // Otherwise, rounding in the mean could leave a tiny difference, which dividing by the deviation would magnify.
  if (sample.every((value) => value === sample[0])) return () => 0;
  const center = mean(sample);
  const variance = mean(sample.map((value) => (value - center) ** 2));
  const spread = Math.sqrt(variance) * Math.sqrt(sample.length / (sample.length - 1));
  return (value) => (value - center) / (scale ? spread + 1e-8 : 1);
}

export function returnsOf(rollouts: readonly ScoredRollout[]): number[] {
  return rollouts.flatMap(({ steps }) => steps.map((step) => step.return));
}

/** Gives each token the advantage of its step. Undefined if all are 0 and there is no KL term, so no gradient. */
export function stepAdvantages({ steps }: ScoredRollout, advantageOf: (value: number) => number, beta: number) {
  const advantages = steps.flatMap((step) => new Array<number>(step.length).fill(advantageOf(step.return)));
  return beta === 0 && advantages.every((advantage) => advantage === 0) ? undefined : { advantages };
}

/** PPO's clipped objective as a loss per token. `isClipped` is 1 where the ratio is outside its bounds. */
export function clippedLoss(ratio: Tensor, advantages: Tensor, below: Tensor, above: Tensor) {
  const clipped = clip(ratio, tf.sub(1, below), tf.add(1, above));
  return {
    losses: tf.neg(tf.minimum(tf.mul(ratio, advantages), tf.mul(clipped, advantages))),
    isClipped: tf.cast(tf.notEqual(ratio, clipped), 'float32'),
  };
}

/** The k3 estimate of the KL divergence from the reference, per token: unbiased, and never negative. */
export function klEstimate({ logProbs, referenceLogProbs }: TokenBatch): Tensor | undefined {
  if (!referenceLogProbs) return undefined;
  const gap = tf.sub(referenceLogProbs, logProbs);
  return tf.sub(tf.expm1(gap), gap);
}

/** Each sequence's mean over its own tokens: [rows]. */
export function sequenceMean(values: Tensor, mask: Tensor): Tensor {
  return tf.div(tf.sum(tf.mul(values, mask), 1), tf.maximum(tf.sum(mask, 1), 1));
}
