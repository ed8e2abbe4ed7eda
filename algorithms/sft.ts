import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { tf } from '../src/engine/index.js';

/** Supervised fine-tuning: the negative log-likelihood of the responses' tokens. */
export const SFT = defineAlgorithm({
  name: 'SFT',
  kind: 'llm-sft',
  module: import.meta.url,
  loss: ({ batch }) => tf.neg(batch.tokenMean(batch.logProbs)),
});
