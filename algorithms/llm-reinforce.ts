import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { tf } from '../src/engine/index.js';
import {
  CLIP_COEF,
  clippedLoss,
  KL_BETA,
  klEstimate,
  returnsOf,
  standardizer,
  stepAdvantages,
} from './token-policy.js';

/**
 * REINFORCE for language models, with returns standardised over the whole batch. It needs neither groups nor a critic.
 */
export const LLMREINFORCE = defineAlgorithm({
  name: 'LLMREINFORCE',
  kind: 'llm-reasoning',
  module: import.meta.url,

  hyperparameters: { beta: KL_BETA, clipCoef: CLIP_COEF },

  usesReference: (hp) => hp.beta > 0,

  targets({ rollouts, hp }) {
    const advantageOf = standardizer(returnsOf(rollouts));
    return rollouts.map((rollout) => stepAdvantages(rollout, advantageOf, hp.beta));
  },

  loss({ batch, hp }) {
    // The ratio is 1 in a batch's first update, which is then plain REINFORCE. In later updates, clipping keeps the
    // ratio near 1.
    const ratio = tf.exp(tf.sub(batch.logProbs, batch.oldLogProbs));
    const { losses, isClipped } = clippedLoss(ratio, batch.advantages, hp.clipCoef, hp.clipCoef);
    const kl = klEstimate(batch);
    return {
      loss: batch.tokenMean(kl ? tf.add(losses, tf.mul(hp.beta, kl)) : losses),
      clipFraction: batch.tokenMean(isClipped),
      ...(kl && { kl: batch.tokenMean(kl) }),
    };
  },

  diagnose: ({ gradNorm }) =>
    gradNorm === 0 ? 'all rollouts have the same reward, so LLMREINFORCE has nothing to learn from' : undefined,
});
