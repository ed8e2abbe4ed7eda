import { defineAlgorithm } from '../src/agent/define.js';
import { clip, type Tensor, tf } from '../src/engine/index.js';
import { policyDistribution, policyNetwork } from '../src/nn/distributions.js';

/** Zero mean and unit deviation. One row is left as it is, and equal rows become zeros. */
function standardize(values: Tensor): Tensor {
  if (values.size === 1) return values;
  const centered = tf.sub(values, tf.mean(values));
  const variance = tf.div(tf.sum(tf.square(centered)), values.size - 1);
  return tf.div(centered, tf.add(tf.sqrt(variance), 1e-8));
}

/** Proximal Policy Optimization with the clipped objective (Schulman et al., 2017). */
export const PPO = defineAlgorithm({
  name: 'PPO',
  kind: 'on-policy',
  module: import.meta.url,

  hyperparameters: {
    clipCoef: { default: 0.2, min: 0, description: 'How far the probability ratio may leave 1 and still earn.' },
    entCoef: {
      default: 0.003,
      min: 0,
      scale: 'log',
      search: { min: 1e-4, max: 0.02 },
      description: 'The weight of the entropy bonus.',
    },
    vfCoef: { default: 0.5, min: 0, description: "The weight of the critic's squared error." },
    targetKl: {
      default: Infinity,
      min: 0,
      max: Infinity,
      description: "Stop learning from a rollout once a minibatch's KL estimate passes this.",
    },
    actionStdInit: {
      default: 0,
      static: true,
      description: 'The logarithm of the first standard deviation of Box actions, whose bounds count as −1 and 1.',
    },
    normalizeAdvantages: { default: true, description: 'Standardise the advantages of each minibatch.' },
  },

  networks: ({ actionSpace, hp }) => ({
    actor: policyNetwork(actionSpace, { logStd: hp.actionStdInit }),
    critic: { outputs: 1 },
  }),

  act({ nets, observation, actionMask, actionSpace, deterministic, noise }) {
    const policy = policyDistribution(actionSpace, nets.actor, observation, actionMask);
    const action = deterministic ? policy.mode() : policy.sample(noise);
    return { action, logProb: policy.logProb(action) };
  },

  value: ({ nets, observation }) => nets.critic(observation),

  losses: {
    clipped: {
      loss({ nets, batch, actionSpace, hp }) {
        const policy = policyDistribution(actionSpace, nets.actor, batch.observation, batch.actionMask);
        const logRatio = tf.sub(policy.logProb(batch.action), batch.logProb);
        const ratio = tf.exp(logRatio);
        const advantage = hp.normalizeAdvantages ? standardize(batch.advantage) : batch.advantage;
        const clipped = clip(ratio, tf.sub(1, hp.clipCoef), tf.add(1, hp.clipCoef));
        const policyLoss = tf.neg(tf.mean(tf.minimum(tf.mul(ratio, advantage), tf.mul(clipped, advantage))));

        const value = tf.reshape(nets.critic(batch.observation), [-1]);
        const valueLoss = tf.mean(tf.square(tf.sub(value, batch.return)));
        const entropy = tf.mean(policy.entropy());

        return {
          loss: tf.sub(tf.add(policyLoss, tf.mul(hp.vfCoef, valueLoss)), tf.mul(hp.entCoef, entropy)),
          policyLoss,
          valueLoss,
          entropy,
          approxKl: tf.mean(tf.sub(tf.sub(ratio, 1), logRatio)),
          clipFraction: tf.mean(tf.cast(tf.notEqual(ratio, clipped), 'float32')),
        };
      },
    },
  },

  stopEarly: ({ approxKl }, hp) => approxKl > hp.targetKl,
});
