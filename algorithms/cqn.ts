import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { stopGradient, tf } from '../src/engine/index.js';
import { maskScores } from '../src/nn/distributions.js';
import { Q_HYPERPARAMETERS, Q_POLICY, temporalDifference } from './dqn.js';

/** Conservative Q-learning for discrete actions (Kumar et al., 2020). */
export const CQN = defineAlgorithm({
  name: 'CQN',
  kind: 'offline',
  module: import.meta.url,

  hyperparameters: {
    ...Q_HYPERPARAMETERS,
    cqlAlpha: {
      default: 1,
      min: 0,
      scale: 'log',
      search: { min: 0.1, max: 3 },
      description: 'The weight of the penalty on actions that the dataset did not take.',
    },
  },

  ...Q_POLICY,

  losses: {
    q: {
      loss(context) {
        const { batch, hp } = context;
        const { loss: tdLoss, priority, all, taken } = temporalDifference(context);
        const legal = maskScores(all, batch.actionMask);
        // Subtracting the maximum only keeps the exponentials in range. Its gradient would cancel out, so it is
        // stopped.
        const top = stopGradient(tf.max(legal, 1, true));
        const logSumExp = tf.add(tf.log(tf.sum(tf.exp(tf.sub(legal, top)), 1)), tf.reshape(top, [-1]));
        const penalty = tf.mean(tf.mul(batch.weight, tf.sub(logSumExp, taken)));
        return { loss: tf.add(tdLoss, tf.mul(hp.cqlAlpha, penalty)), priority, tdLoss, penalty, meanQ: tf.mean(taken) };
      },
    },
  },
});
