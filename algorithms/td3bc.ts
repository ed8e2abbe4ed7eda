import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { stopGradient, tf } from '../src/engine/index.js';
import { actionOf, actorValue, CONTINUOUS, cloningLoss, qOf } from './actor-critic.js';
import { DELAYED_ACTOR, TD3_HYPERPARAMETERS, TWIN_CRITIC_LOSS, twinNetworks } from './td3.js';

/** TD3 with behaviour cloning, for continuous actions offline (Fujimoto and Gu, 2021). */
export const TD3BC = defineAlgorithm({
  name: 'TD3BC',
  kind: 'offline',
  module: import.meta.url,
  ...CONTINUOUS,

  hyperparameters: {
    ...TD3_HYPERPARAMETERS,
    alpha: {
      default: 2.5,
      min: 0,
      scale: 'log',
      search: { min: 1, max: 10 },
      description: "The weight of the critic's value against imitating the dataset. 0 only imitates.",
    },
  },

  networks: ({ actionSpace }) => twinNetworks('TD3BC', actionSpace),
  act: ({ nets, observation }) => ({ action: actionOf(nets.actor, observation) }),
  value: actorValue,
  warmStart: { cloningLoss },

  losses: {
    critic: TWIN_CRITIC_LOSS,
    actor: {
      ...DELAYED_ACTOR,
      loss({ nets, batch, hp }) {
        const action = actionOf(nets.actor, batch.observation);
        const q = qOf(nets.critic, batch.observation, action);
        // Dividing by the size of Q keeps the balance whatever the scale of the rewards.
        const weight = tf.div(hp.alpha, tf.add(stopGradient(tf.mean(tf.abs(q))), 1e-8));
        const distance = tf.mean(tf.square(tf.sub(action, batch.action)));
        return { loss: tf.sub(distance, tf.mul(weight, tf.mean(q))), cloningLoss: distance };
      },
    },
  },
});
