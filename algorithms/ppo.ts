import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import type { OnPolicyBatch } from '../src/agent/algorithm/definition.js';
import type { HyperparameterSchema, TracedHyperparameters } from '../src/agent/algorithm/hyperparameters.js';
import { clip, type Tensor, tf } from '../src/engine/index.js';
import type { Space } from '../src/env/spaces.js';
import { policyDistribution, policyNetwork } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import { maskedMean } from './masked-mean.js';

export const PPO_HYPERPARAMETERS = {
  clipCoef: { default: 0.2, min: 0, description: "PPO's clip range ε: the probability ratio is clipped to 1 ± ε." },
  entCoef: {
    default: 0.003,
    min: 0,
    scale: 'log',
    search: { min: 1e-4, max: 0.02 },
    description: 'The weight of the entropy bonus.',
  },
  // vfCoef has little effect: the critic has its own Adam, whose steps hardly depend on the scale of a gradient.
  vfCoef: { default: 0.5, min: 0, description: "The weight of the critic's squared error." },
  targetKl: {
    default: Infinity,
    min: 0,
    max: Infinity,
    description: "Stop learning from a rollout once a minibatch's KL estimate exceeds this.",
  },
  actionStdInit: {
    default: 0,
    static: true,
    description: 'The logarithm of the initial standard deviation of Box actions, whose bounds count as −1 and 1.',
  },
  normalizeAdvantages: { default: true, description: 'Standardise the advantages of each minibatch.' },
} as const satisfies HyperparameterSchema;

const MAX_LOG_RATIO = 10;

/**
 * Scales to zero mean and unit deviation over the `present` rows. A single row is unchanged, and equal rows become
 * zeros.
 */
function standardize(values: Tensor, present: Tensor | undefined): Tensor {
  if (values.size === 1) return values;
  const rows = present ? tf.sum(present) : tf.scalar(values.size);
  const centered = tf.sub(values, maskedMean(values, present));
  const variance = tf.mul(maskedMean(tf.square(centered), present), tf.div(rows, tf.maximum(tf.sub(rows, 1), 1)));
  return tf.div(centered, tf.add(tf.sqrt(variance), 1e-8));
}

/** PPO's loss and its logged values. In a team, only the rows in which the agent is `present` count. */
export function clippedObjective(
  nets: Record<'actor' | 'critic', Network>,
  batch: OnPolicyBatch<'logProb'> & { present?: Tensor },
  actionSpace: Space,
  hp: TracedHyperparameters<typeof PPO_HYPERPARAMETERS>,
) {
  const mean = (values: Tensor): Tensor => maskedMean(values, batch.present);
  const policy = policyDistribution(actionSpace, nets.actor, batch.observation, batch.actionMask);
  const change = tf.sub(policy.logProb(batch.action), batch.logProb);
  const weight = batch.importanceWeight;
  // Another member's action may lie far in this policy's tail, where the ratio could overflow although its weight is 0.
  const bounded = weight ? clip(change, -MAX_LOG_RATIO, MAX_LOG_RATIO) : change;
  const logRatio = batch.present ? tf.mul(bounded, batch.present) : bounded;
  const policyMean = (values: Tensor): Tensor => mean(weight ? tf.mul(values, weight) : values);
  const ratio = tf.exp(logRatio);
  const advantage = hp.normalizeAdvantages ? standardize(batch.advantage, batch.present) : batch.advantage;
  const clipped = clip(ratio, tf.sub(1, hp.clipCoef), tf.add(1, hp.clipCoef));
  const policyLoss = tf.neg(policyMean(tf.minimum(tf.mul(ratio, advantage), tf.mul(clipped, advantage))));

  const value = tf.reshape(nets.critic(batch.observation), [-1]);
  const valueLoss = mean(tf.square(tf.sub(value, batch.return)));
  const entropy = mean(policy.entropy());

  return {
    loss: tf.sub(tf.add(policyLoss, tf.mul(hp.vfCoef, valueLoss)), tf.mul(hp.entCoef, entropy)),
    policyLoss,
    valueLoss,
    entropy,
    approxKl: policyMean(tf.sub(tf.sub(ratio, 1), logRatio)),
    clipFraction: policyMean(tf.cast(tf.notEqual(ratio, clipped), 'float32')),
  };
}

/** Proximal Policy Optimization with the clipped objective (Schulman et al., 2017). */
export const PPO = defineAlgorithm({
  name: 'PPO',
  kind: 'on-policy',
  module: import.meta.url,
  actionSpaces: ['Discrete', 'MultiDiscrete', 'MultiBinary', 'Box', 'Dict', 'Tuple'],

  hyperparameters: PPO_HYPERPARAMETERS,

  networks: ({ actionSpace, hp }) => ({
    actor: policyNetwork(actionSpace, { logStd: hp.actionStdInit }),
    critic: { outputs: 1 },
  }),

  act({ nets, observation, actionMask, actionSpace, deterministic, noise }) {
    const policy = policyDistribution(actionSpace, nets.actor, observation, actionMask);
    const action = deterministic ? policy.mode() : policy.sample(noise);
    return { action, logProb: policy.logProb(action) };
  },

  logProb: ({ nets, observation, actionMask, actionSpace, action }) =>
    policyDistribution(actionSpace, nets.actor, observation, actionMask).logProb(action),

  value: ({ nets, observation }) => nets.critic(observation),

  losses: {
    clipped: {
      loss: ({ nets, batch, actionSpace, hp }) => clippedObjective(nets, batch, actionSpace, hp),
    },
  },

  stopEarly: ({ approxKl }, hp) => approxKl > hp.targetKl,
});
