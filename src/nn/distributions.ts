import { sum } from '../core/statistics.js';
import { pick, select, type Tensor, tf } from '../engine/index.js';
import { type LeafSpace, leavesOf, maskSize, type Space } from '../env/spaces.js';
import { columns, featureCount } from './features.js';
import type { Network, NetworkSpec } from './network.js';

/** Random tensors that are drawn afresh on every call, from the member's own stream. */
export interface Noise {
  /** Strictly between 0 and 1. */
  uniform(shape: readonly number[]): Tensor;
  normal(shape: readonly number[]): Tensor;
  /**
   * An Ornstein-Uhlenbeck process of unit volatility, with a row for each observation. Each call takes one step of
   * length `dt`, and a row starts from zero with each episode.
   */
  ornsteinUhlenbeck(shape: readonly number[], settings: { theta: Tensor | number; dt: Tensor | number }): Tensor;
}

/** A policy's distribution over actions, for a batch. Actions are [rows, actionSpace.size]. */
export interface Distribution {
  sample(noise: Noise): Tensor;
  /** The most likely action. */
  mode(): Tensor;
  /** [rows] */
  logProb(action: Tensor): Tensor;
  /** [rows] */
  entropy(): Tensor;
}

// The score of an illegal action. -Infinity times a zero probability would make the entropy and its gradient NaN.
const ILLEGAL = -1e9;

/**
 * Lowers the scores of illegal actions so far that they are never chosen and get no gradient. `scores` and `mask` are
 * [rows, actions], and `mask` is 1 for a legal action. Without a mask, the scores are returned unchanged.
 */
export function maskScores(scores: Tensor, mask: Tensor | undefined): Tensor {
  return mask ? select(tf.greater(mask, 0), scores, ILLEGAL) : scores;
}

/** The index of the highest score in each row of [rows, actions], as the [rows, 1] action that `act` returns. */
export function bestAction(scores: Tensor): Tensor {
  return tf.reshape(tf.cast(tf.argMax(scores, 1), 'float32'), [-1, 1]);
}

/** Adds Gumbel noise to logits. The index of the highest result is a sample from their softmax. */
export function addGumbelNoise(logits: Tensor, noise: Noise): Tensor {
  return tf.sub(logits, tf.log(tf.neg(tf.log(noise.uniform(logits.shape)))));
}

/** For each result of a categorical distribution's `logProb`: its argument, and the log-probabilities of all choices. */
export const categoricalSources = new WeakMap<Tensor, { action: Tensor; logProbs: Tensor }>();

function categorical(logits: Tensor): Distribution {
  const logProbs = tf.logSoftmax(logits);
  return {
    sample: (noise) => bestAction(addGumbelNoise(logits, noise)),
    mode: () => bestAction(logits),
    logProb(action) {
      const picked = pick(logProbs, tf.reshape(action, [-1]));
      categoricalSources.set(picked, { action, logProbs });
      return picked;
    },
    entropy: () => tf.neg(tf.sum(tf.mul(tf.exp(logProbs), logProbs), 1)),
  };
}

/** The product of independent distributions. `widths` has the number of an action's columns that each one covers. */
function independent(parts: Distribution[], widths: readonly number[]): Distribution {
  const actionOf = (action: Tensor, i: number): Tensor => columns(action, sum(widths.slice(0, i)), widths[i]);
  const total = (terms: Tensor[]): Tensor => terms.reduce((soFar, term) => tf.add(soFar, term));
  return {
    sample: (noise) =>
      tf.concat(
        parts.map((part) => part.sample(noise)),
        1,
      ),
    mode: () =>
      tf.concat(
        parts.map((part) => part.mode()),
        1,
      ),
    logProb: (action) => total(parts.map((part, i) => part.logProb(actionOf(action, i)))),
    entropy: () => total(parts.map((part) => part.entropy())),
  };
}

function bernoulli(logits: Tensor): Distribution {
  const logOn = tf.neg(tf.softplus(tf.neg(logits)));
  const logOff = tf.neg(tf.softplus(logits));
  const expected = (on: Tensor): Tensor => tf.sum(tf.add(tf.mul(on, logOn), tf.mul(tf.sub(1, on), logOff)), 1);
  return {
    sample: (noise) => tf.cast(tf.less(noise.uniform(logits.shape), tf.sigmoid(logits)), 'float32'),
    mode: () => tf.cast(tf.greater(logits, 0), 'float32'),
    logProb: expected,
    entropy: () => tf.neg(expected(tf.sigmoid(logits))),
  };
}

const HALF_LOG_TWO_PI = 0.5 * Math.log(2 * Math.PI);

/** A diagonal Gaussian. `logStd` is a vector, or one row per row of `mean`. */
function gaussian(mean: Tensor, logStd: Tensor): Distribution {
  return {
    sample: (noise) => tf.add(mean, tf.mul(noise.normal(mean.shape), tf.exp(logStd))),
    mode: () => mean,
    logProb: (action) => {
      const standardized = tf.mul(tf.sub(action, mean), tf.exp(tf.neg(logStd)));
      return tf.sum(tf.sub(tf.mul(tf.square(standardized), -0.5), tf.add(logStd, HALF_LOG_TWO_PI)), 1);
    },
    entropy: () => tf.sum(tf.add(tf.zeros(mean.shape), tf.add(logStd, 0.5 + HALF_LOG_TWO_PI)), 1),
  };
}

/** The network that `policyDistribution` needs for an action space. Its initial outputs are close to zero. */
export function policyNetwork(actionSpace: Space, { logStd = 0 }: { logStd?: number } = {}): NetworkSpec {
  // There is an output for each mean of a Box, and for each choice of any other space.
  const outputs = featureCount(actionSpace);
  const means = outputs - maskSize(actionSpace);
  return { outputs, outputGain: 0.01, ...(means > 0 && { free: new Array<number>(means).fill(logStd) }) };
}

function discrete(space: Exclude<LeafSpace, { kind: 'Box' }>, logits: Tensor): Distribution {
  if (space.kind === 'Discrete') return categorical(logits);
  if (space.kind === 'MultiBinary') return bernoulli(logits);
  const parts = tf.split(logits, [...space.nvec], 1).map(categorical);
  return independent(parts, new Array<number>(space.size).fill(1));
}

/** The distribution for a Dict or Tuple, whose parts are independent given the observation. */
function mixed(leaves: LeafSpace[], output: Tensor, network: Network, actionMask: Tensor | undefined): Distribution {
  const outputs = tf.split(output, leaves.map(featureCount), 1);
  let [means, choices] = [0, 0];
  const parts = leaves.map((leaf, i) => {
    const count = featureCount(leaf);
    if (leaf.kind === 'Box') {
      means += count;
      return gaussian(outputs[i], tf.slice(network.free, [means - count], [count]));
    }
    choices += count;
    return discrete(leaf, maskScores(outputs[i], actionMask && columns(actionMask, choices - count, count)));
  });
  return independent(
    parts,
    leaves.map(({ size }) => size),
  );
}

/**
 * The distribution that a `policyNetwork` gives: categorical, Bernoulli or Gaussian, as the action space asks. For a
 * Dict or Tuple, it is the product of its parts' distributions.
 */
export function policyDistribution(
  actionSpace: Space,
  network: Network,
  observation: Tensor,
  actionMask?: Tensor,
): Distribution {
  const output = network(observation);
  if (actionSpace.kind === 'Dict' || actionSpace.kind === 'Tuple')
    return mixed(leavesOf(actionSpace), output, network, actionMask);
  if (actionSpace.kind === 'Box') return gaussian(output, network.free);
  return discrete(actionSpace, maskScores(output, actionMask));
}
