import { defineAlgorithm, policyDistribution, policyNetwork, tf } from 'finch-rl';

/** With `exotic`, its loss holds a kernel that the engine lacks. */
export default ({ exotic = false } = {}) =>
  defineAlgorithm({
    name: 'Reinforce',
    kind: 'on-policy',
    networks: ({ actionSpace }) => ({ actor: policyNetwork(actionSpace) }),
    act({ nets, observation, actionMask, actionSpace, deterministic, noise }) {
      const policy = policyDistribution(actionSpace, nets.actor, observation, actionMask);
      return { action: deterministic ? policy.mode() : policy.sample(noise) };
    },
    losses: {
      gradient: {
        loss({ nets, batch, actionSpace }) {
          const policy = policyDistribution(actionSpace, nets.actor, batch.observation, batch.actionMask);
          const advantage = tf.sub(batch.advantage, tf.mean(batch.advantage));
          return tf.neg(tf.mean(tf.mul(policy.logProb(batch.action), exotic ? tf.asinh(advantage) : advantage)));
        },
      },
    },
  });
