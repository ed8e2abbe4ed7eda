import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { isFlatGroup } from '../src/agent/algorithm/helpers.js';
import type { ScoredRollout } from '../src/agent/algorithm/llm-definition.js';
import { stopGradient, type Tensor, tf } from '../src/engine/index.js';
import {
  CLIP_COEF,
  clippedLoss,
  KL_BETA,
  klEstimate,
  returnsOf,
  sequenceMean,
  standardizer,
  stepAdvantages,
} from './token-policy.js';

/**
 * Group Relative Policy Optimization (Shao et al., 2024): a group's other rollouts take the place of a critic. By
 * default the loss is a mean over tokens and has no KL term, as in DAPO (Yu et al., 2025).
 */
export const GRPO = defineAlgorithm({
  name: 'GRPO',
  kind: 'llm-reasoning',
  module: import.meta.url,

  hyperparameters: {
    groupSize: {
      default: 8,
      min: 2,
      max: 65_536,
      integer: true,
      description: 'Rollouts for each row of the dataset. They are compared with each other.',
    },
    beta: KL_BETA,
    clipCoef: CLIP_COEF,
    clipHigher: { default: 0, min: 0, description: 'Added to the upper bound of the ratio, as in DAPO.' },
    scaleRewards: { default: true, description: "Divide advantages by their group's standard deviation." },
    average: {
      default: 'token',
      choices: ['token', 'sequence'],
      description: 'Whether every token weighs the same in the loss, or every sequence.',
    },
    objective: {
      default: 'grpo',
      choices: ['grpo', 'gspo', 'cispo'],
      description: "Clip each token's ratio, or the sequence's (GSPO), or clip only a token's weight (CISPO).",
    },
  },

  usesReference: (hp) => hp.beta > 0,

  targets({ rollouts, hp }) {
    const groups = new Map<string, ScoredRollout[]>(rollouts.map(({ group }) => [group, []]));
    for (const rollout of rollouts) groups.get(rollout.group)?.push(rollout);
    const baselines = new Map(
      [...groups].map(([name, group]) => [
        name,
        standardizer(isFlatGroup(group) ? [] : returnsOf(group), hp.scaleRewards),
      ]),
    );
    return rollouts.map((rollout) =>
      stepAdvantages(rollout, baselines.get(rollout.group) as (value: number) => number, hp.beta),
    );
  },

  loss({ batch, hp }) {
    const { logProbs, advantages, mask } = batch;
    let logRatio = tf.sub(logProbs, batch.oldLogProbs);
    if (hp.objective === 'gspo') logRatio = tf.mul(tf.expandDims(sequenceMean(logRatio, mask), 1), mask);
    const ratio = tf.exp(logRatio);
    const above = tf.add(hp.clipCoef, hp.clipHigher);
    let { losses, isClipped } = clippedLoss(ratio, advantages, hp.clipCoef, above);
    if (hp.objective === 'cispo') {
      const weight = stopGradient(tf.minimum(ratio, tf.add(1, above)));
      losses = tf.neg(tf.mul(tf.mul(weight, advantages), logProbs));
      isClipped = tf.cast(tf.notEqual(ratio, weight), 'float32');
    }

    const kl = klEstimate(batch);
    const mean = (values: Tensor): Tensor =>
      hp.average === 'token' ? batch.tokenMean(values) : batch.rowMean(sequenceMean(values, mask));
    return {
      loss: mean(kl ? tf.add(losses, tf.mul(hp.beta, kl)) : losses),
      clipFraction: batch.tokenMean(isClipped),
      ...(kl && { kl: batch.tokenMean(kl) }),
    };
  },

  diagnose: ({ flatGroups }) =>
    flatGroups >= 0.95
      ? 'in nearly every group all rollouts have the same reward, so GRPO has nothing to learn from. Unless the task is solved, try easier rows, partial credit, or a higher temperature or groupSize'
      : undefined,
});
