import { defineAlgorithm, policyDistribution, policyNetwork, tf } from 'finch-rl';

/** Advantage actor-critic: one gradient step on each short rollout. */
export const A2C = defineAlgorithm({
  name: 'A2C',
  kind: 'on-policy',
  // Lets worker threads load the algorithm from this file.
  module: import.meta.url,

  hyperparameters: {
    entCoef: { default: 0.001, min: 0, scale: 'log', search: { min: 1e-4, max: 0.02 }, description: 'Entropy bonus.' },
    // These replace entries that every on-policy algorithm has.
    learnStep: { default: 128, min: 1, integer: true, description: 'Steps in a rollout.' },
    batchSize: { default: 128, min: 1, integer: true, description: 'Rows in a minibatch.' },
    updateEpochs: { default: 1, min: 1, integer: true, description: 'Passes over each rollout.' },
  },

  networks: ({ actionSpace }) => ({ actor: policyNetwork(actionSpace), critic: { outputs: 1 } }),

  act({ nets, observation, actionMask, actionSpace, deterministic, noise }) {
    const policy = policyDistribution(actionSpace, nets.actor, observation, actionMask);
    return { action: deterministic ? policy.mode() : policy.sample(noise) };
  },

  value: ({ nets, observation }) => nets.critic(observation),

  losses: {
    actor: {
      trains: ['actor'],
      loss({ nets, batch, actionSpace, hp }) {
        const policy = policyDistribution(actionSpace, nets.actor, batch.observation, batch.actionMask);
        const gain = tf.mean(tf.mul(policy.logProb(batch.action), batch.advantage));
        const entropy = tf.mean(policy.entropy());
        return { loss: tf.neg(tf.add(gain, tf.mul(hp.entCoef, entropy))), entropy };
      },
    },
    critic: {
      trains: ['critic'],
      loss: ({ nets, batch }) =>
        tf.mean(tf.square(tf.sub(tf.reshape(nets.critic(batch.observation), [-1]), batch.return))),
    },
  },
});
