import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { SHARED_HYPERPARAMETERS } from '../src/agent/algorithm/shared-hyperparameters.js';
import { clip, oneHot, stopGradient, type Tensor, tf } from '../src/engine/index.js';
import { maskSize } from '../src/env/spaces.js';
import { bestAction, maskScores } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import { Q_HYPERPARAMETERS } from './dqn.js';

interface Support {
  numAtoms: number;
  vMin: number;
  vMax: number;
}

/**
 * The logits, as [rows, actions, atoms]. The network is dueling: it outputs the state's logits and then each action's.
 */
function logitsOf(network: Network, observation: Tensor, { numAtoms }: Support): Tensor {
  const output = tf.reshape(network(observation), [observation.shape[0], -1, numAtoms]);
  const advantage = tf.slice(output, [0, 1, 0], [-1, -1, -1]);
  return tf.add(tf.slice(output, [0, 0, 0], [-1, 1, -1]), tf.sub(advantage, tf.mean(advantage, 1, true)));
}

function atomsOf({ numAtoms, vMin, vMax }: Support): Tensor {
  return tf.tensor1d(Array.from({ length: numAtoms }, (_, i) => vMin + (i * (vMax - vMin)) / (numAtoms - 1)));
}

/** The mean return of each distribution. */
function expectedReturn(logits: Tensor, support: Support): Tensor {
  return tf.sum(tf.mul(tf.softmax(logits), atomsOf(support)), -1);
}

/** [rows, atoms]: the logits of one action in each row. */
function actionLogits(logits: Tensor, action: Tensor): Tensor {
  return tf.sum(tf.mul(logits, tf.expandDims(oneHot(tf.reshape(action, [-1]), logits.shape[1] as number), 2)), 1);
}

/** The categorical projection: splits the probability at each of `returns` linearly between the two atoms around it. */
function project(returns: Tensor, probabilities: Tensor, { numAtoms, vMin, vMax }: Support): Tensor {
  const [rows] = returns.shape;
  const position = tf.mul(tf.sub(clip(returns, vMin, vMax), vMin), (numAtoms - 1) / (vMax - vMin));
  const lower = tf.minimum(tf.floor(position), numAtoms - 2);
  const upperShare = tf.mul(probabilities, tf.sub(position, lower));
  const cell = tf.add(tf.cast(lower, 'int32'), tf.reshape(tf.range(0, rows * numAtoms, numAtoms, 'int32'), [rows, 1]));
  const cells = tf.reshape(tf.concat([cell, tf.add(cell, tf.scalar(1, 'int32'))]), [-1]);
  const shares = tf.reshape(tf.concat([tf.sub(probabilities, upperShare), upperShare]), [-1]);
  return tf.reshape(
    tf.unsortedSegmentSum(shares, cells as Parameters<typeof tf.unsortedSegmentSum>[1], rows * numAtoms),
    [rows, numAtoms],
  );
}

/** Rainbow (Hessel et al., 2018): distributional, noisy, dueling, double, multi-step and prioritised Q-learning. */
export const RainbowDQN = defineAlgorithm({
  name: 'RainbowDQN',
  kind: 'off-policy',
  module: import.meta.url,
  actionSpaces: ['Discrete'],
  prioritized: true,

  hyperparameters: {
    lr: Q_HYPERPARAMETERS.lr,
    nStep: { ...SHARED_HYPERPARAMETERS['off-policy'].nStep, default: 3 },
    numAtoms: {
      default: 51,
      min: 2,
      max: 1001,
      integer: true,
      static: true,
      description: 'The number of atoms in a distribution of returns.',
    },
    vMin: {
      default: -100,
      static: true,
      description: 'The lowest discounted return that a distribution can represent.',
    },
    vMax: {
      default: 100,
      static: true,
      description: 'The highest discounted return that a distribution can represent.',
    },
    noiseStd: { default: 0.5, min: 0, static: true, description: "The initial scale of the noisy layers' noise." },
  },

  net: { hidden: [64, 64], activation: 'relu' },

  networks({ actionSpace, hp }) {
    if (hp.vMin >= hp.vMax) throw new RangeError(`RainbowDQN: hp.vMin, ${hp.vMin}, must be below hp.vMax, ${hp.vMax}`);
    return {
      q: { outputs: (1 + maskSize(actionSpace)) * hp.numAtoms, outputGain: 0.1, noise: hp.noiseStd, target: true },
    };
  },

  act: ({ nets, observation, actionMask, hp }) => ({
    action: bestAction(maskScores(expectedReturn(logitsOf(nets.q, observation, hp), hp), actionMask)),
  }),

  value: ({ nets, observation, hp }) => tf.max(expectedReturn(logitsOf(nets.q, observation, hp), hp), 1),

  losses: {
    q: {
      loss({ nets, targets, batch, hp }) {
        const nextValues = expectedReturn(stopGradient(logitsOf(nets.q, batch.nextObservation, hp)), hp);
        const nextAction = bestAction(maskScores(nextValues, batch.nextActionMask));
        const next = tf.softmax(actionLogits(logitsOf(targets.q, batch.nextObservation, hp), nextAction));
        const returns = tf.add(tf.expandDims(batch.reward, 1), tf.mul(tf.expandDims(batch.discount, 1), atomsOf(hp)));
        const meanReturn = tf.sum(tf.mul(next, returns), 1);
        const target = project(returns, next, hp);

        const slack = (hp.vMax - hp.vMin) * 1e-3;
        const logProbs = tf.logSoftmax(actionLogits(logitsOf(nets.q, batch.observation, hp), batch.action));
        const crossEntropy = tf.neg(tf.sum(tf.mul(target, logProbs), 1));
        return {
          loss: tf.mean(tf.mul(batch.weight, crossEntropy)),
          priority: crossEntropy,
          outOfRange: tf.mean(
            tf.cast(tf.notEqual(meanReturn, clip(meanReturn, hp.vMin - slack, hp.vMax + slack)), 'float32'),
          ),
          meanQ: tf.mean(tf.sum(tf.mul(tf.exp(logProbs), atomsOf(hp)), 1)),
        };
      },
    },
  },

  diagnose: ({ outOfRange }, { vMin, vMax }) =>
    outOfRange > 0.1
      ? `RainbowDQN cannot tell returns apart beyond ${vMin} and ${vMax}, and many are. Set hp.vMin and hp.vMax, or normalizeRewards`
      : undefined,
});
