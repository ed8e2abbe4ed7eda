// What GRPO, LLMPPO and LLMREINFORCE share.
import type { ScoredRollout, TokenBatch } from '../src/agent/algorithm/llm-definition.js';
import { deviation, mean } from '../src/core/statistics.js';
import { clip, type Tensor, tf } from '../src/engine/index.js';

export const CLIP_COEF = {
  default: 0.2,
  min: 0,
  description: 'How far the probability ratio may leave 1 and still earn.',
} as const;

export const KL_BETA = {
  default: 0,
  min: 0,
  scale: 'log',
  description: 'The weight of the KL divergence from the model without its adapter. 0 saves a forward pass.',
} as const;

/** Centres values on the mean of `sample`, and with `scale` divides by its deviation. An equal sample gives zeros. */
export function standardizer(sample: readonly number[], scale = true): (value: number) => number {
  // Rounding in the mean must not leave an advantage for the division to blow up.
  if (sample.every((value) => value === sample[0])) return () => 0;
  const center = mean(sample);
  const spread = deviation(sample) * Math.sqrt(sample.length / (sample.length - 1));
  return (value) => (value - center) / (scale ? spread + 1e-8 : 1);
}

export function returnsOf(rollouts: readonly ScoredRollout[]): number[] {
  return rollouts.flatMap(({ steps }) => steps.map((step) => step.return));
}

/** Gives each token the advantage of its step. With none, and no KL term, a rollout has no gradient. */
export function stepAdvantages({ steps }: ScoredRollout, advantageOf: (value: number) => number, beta: number) {
  const advantages = steps.flatMap((step) => new Array<number>(step.length).fill(advantageOf(step.return)));
  return beta === 0 && advantages.every((advantage) => advantage === 0) ? undefined : { advantages };
}

/** PPO's pessimistic objective as a loss per token, and 1 where the ratio has left its bounds. */
export function clippedLoss(ratio: Tensor, advantages: Tensor, below: Tensor, above: Tensor) {
  const clipped = clip(ratio, tf.sub(1, below), tf.add(1, above));
  return {
    losses: tf.neg(tf.minimum(tf.mul(ratio, advantages), tf.mul(clipped, advantages))),
    isClipped: tf.cast(tf.notEqual(ratio, clipped), 'float32'),
  };
}

/** The k3 estimate of the KL divergence from the reference, per token: unbiased, and never negative. */
export function k3({ logProbs, referenceLogProbs }: TokenBatch): Tensor | undefined {
  if (!referenceLogProbs) return undefined;
  const gap = tf.sub(referenceLogProbs, logProbs);
  return tf.sub(tf.expm1(gap), gap);
}

/** Each sequence's mean over its own tokens: [rows]. */
export function sequenceMean(values: Tensor, mask: Tensor): Tensor {
  return tf.div(tf.sum(tf.mul(values, mask), 1), tf.maximum(tf.sum(mask, 1), 1));
}
