import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { type Tensor, tf } from '../src/engine/index.js';
import { sequenceMean } from './token-policy.js';

/** Direct Preference Optimization (Rafailov et al., 2023), with the sigmoid loss. */
export const DPO = defineAlgorithm({
  name: 'DPO',
  kind: 'llm-preference',
  module: import.meta.url,

  hyperparameters: {
    beta: {
      default: 0.1,
      min: 0,
      scale: 'log',
      search: { min: 0.03, max: 0.5 },
      description: 'Scales the implicit reward. A higher value keeps the model closer to the reference policy.',
    },
    nllCoef: {
      default: 0,
      min: 0,
      description: "The weight of the chosen answer's negative log-likelihood per token.",
    },
  },

  usesReference: () => true,

  loss({ batch: { chosen, rejected, rowMean }, hp }) {
    const [chosenReward, rejectedReward] = [chosen, rejected].map(({ logProbs, referenceLogProbs }) =>
      tf.mul(hp.beta, tf.sum(tf.sub(logProbs, referenceLogProbs as Tensor), 1)),
    );
    const margin = tf.sub(chosenReward, rejectedReward);
    const nll = tf.neg(sequenceMean(chosen.logProbs, chosen.mask));
    return {
      loss: rowMean(tf.add(tf.softplus(tf.neg(margin)), tf.mul(hp.nllCoef, nll))),
      chosenReward: rowMean(chosenReward),
      rejectedReward: rowMean(rejectedReward),
      trainAccuracy: rowMean(tf.div(tf.add(tf.sign(margin), 1), 2)),
    };
  },
});
