import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import type { ScoredRollout } from '../src/agent/algorithm/llm-definition.js';
import { type Tensor, tf } from '../src/engine/index.js';
import { CLIP_COEF, clippedLoss, KL_BETA, klEstimate, standardizer } from './token-policy.js';

/** GAE over the model's own tokens. A step's reward comes with its last token, and only there does `gamma` apply. */
function estimateAdvantages(
  rollout: ScoredRollout,
  { gamma, gaeLambda, beta }: { gamma: number; gaeLambda: number; beta: number },
) {
  const { steps, logProbs, referenceLogProbs = logProbs, values = [] } = rollout;
  const advantages = new Array<number>(values.length);
  let token = values.length;
  for (const { length, reward } of steps.toReversed()) {
    for (let left = length; left > 0; left--) {
      token--;
      const [tokenReward, discount] = left === length ? [reward, gamma] : [0, 1];
      const penalty = beta * (logProbs[token] - referenceLogProbs[token]);
      const error = tokenReward - penalty + discount * (values[token + 1] ?? 0) - values[token];
      advantages[token] = error + discount * gaeLambda * (advantages[token + 1] ?? 0);
    }
  }
  return { advantages, returns: advantages.map((advantage, i) => advantage + values[i]) };
}

/** PPO for language models (Ziegler et al., 2019): a value head, GAE over tokens, and the KL penalty in the reward. */
export const LLMPPO = defineAlgorithm({
  name: 'LLMPPO',
  kind: 'llm-reasoning',
  module: import.meta.url,
  valueHead: true,

  hyperparameters: {
    beta: KL_BETA,
    clipCoef: CLIP_COEF,
    gaeLambda: {
      default: 1,
      min: 0,
      max: 1,
      scale: 'discount',
      description: "GAE's λ per token, which trades bias (0) against variance (1).",
    },
    vfCoef: { default: 0.5, min: 0, description: "The weight of the value head's squared error." },
    normalizeAdvantages: { default: true, description: 'Standardise the advantages over all tokens of the batch.' },
  },

  usesReference: (hp) => hp.beta > 0,

  targets({ rollouts, hp }) {
    const estimates = rollouts.map((rollout) => estimateAdvantages(rollout, hp));
    if (!hp.normalizeAdvantages) return estimates;
    const standardize = standardizer(estimates.flatMap(({ advantages }) => advantages));
    return estimates.map(({ advantages, returns }) => ({ advantages: advantages.map(standardize), returns }));
  },

  loss({ batch, hp }) {
    const ratio = tf.exp(tf.sub(batch.logProbs, batch.oldLogProbs));
    const { losses, isClipped } = clippedLoss(ratio, batch.advantages, hp.clipCoef, hp.clipCoef);
    const policyLoss = batch.tokenMean(losses);
    const valueLoss = batch.tokenMean(tf.square(tf.sub(batch.values as Tensor, batch.returns)));
    const kl = klEstimate(batch);
    return {
      loss: tf.add(policyLoss, tf.mul(hp.vfCoef, valueLoss)),
      policyLoss,
      valueLoss,
      clipFraction: batch.tokenMean(isClipped),
      ...(kl && { kl: batch.tokenMean(kl) }),
    };
  },
});
