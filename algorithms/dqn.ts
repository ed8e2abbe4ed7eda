import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import type { ActContext, AlgorithmContext, ReplayContext } from '../src/agent/algorithm/definition.js';
import type { HyperparameterSchema, HyperparameterValues } from '../src/agent/algorithm/hyperparameters.js';
import { clip, pick, stopGradient, type Tensor, tf } from '../src/engine/index.js';
import { maskSize, type Space } from '../src/env/spaces.js';
import { bestAction, maskScores } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';

export const Q_HYPERPARAMETERS = {
  lr: { default: 1e-3, min: 0, scale: 'log', search: { min: 3e-4, max: 3e-3 }, description: "Adam's learning rate." },
  double: { default: true, description: 'Choose the next action with the network, and value it with the target.' },
  dueling: { default: false, description: "Learn the state's value and the actions' advantages as separate outputs." },
  huberDelta: {
    default: Infinity,
    min: 0,
    max: Infinity,
    description: "The Huber loss's δ: errors larger than this are penalised linearly, not quadratically.",
  },
} as const satisfies HyperparameterSchema;

type Schema = typeof Q_HYPERPARAMETERS;

/**
 * The Q-values, as [rows, actions]. A dueling network outputs the state's value and then the advantages, which are
 * centred.
 */
function qValues(network: Network, observation: Tensor, dueling: boolean): Tensor {
  const output = network(observation);
  if (!dueling) return output;
  const advantage = tf.slice(output, [0, 1], [-1, -1]);
  return tf.add(tf.slice(output, [0, 0], [-1, 1]), tf.sub(advantage, tf.mean(advantage, 1, true)));
}

/** How DQN and CQN are built and how they act. */
export const Q_POLICY = {
  actionSpaces: ['Discrete'],
  net: { hidden: [64, 64], activation: 'relu' },

  networks: ({ actionSpace, hp }: { actionSpace: Space; hp: HyperparameterValues<Schema> }) => ({
    q: { outputs: maskSize(actionSpace) + (hp.dueling ? 1 : 0), target: true },
  }),

  act: ({ nets, observation, actionMask, hp }: ActContext<Schema, 'q'>) => ({
    action: bestAction(maskScores(qValues(nets.q, observation, hp.dueling), actionMask)),
  }),

  value: ({ nets, observation, hp }: AlgorithmContext<Schema, 'q'> & { observation: Tensor }) =>
    tf.max(qValues(nets.q, observation, hp.dueling), 1),
} as const;

/** The Huber loss of the temporal-difference error, with the values that it was computed from. */
export function temporalDifference({ nets, targets, batch, hp }: ReplayContext<Schema, 'q'>) {
  const next = qValues(targets.q, batch.nextObservation, hp.dueling);
  const selectionValues = hp.double ? stopGradient(qValues(nets.q, batch.nextObservation, hp.dueling)) : next;
  const nextValue = pick(next, tf.argMax(maskScores(selectionValues, batch.nextActionMask), 1));
  const target = tf.add(batch.reward, tf.mul(batch.discount, nextValue));

  const all = qValues(nets.q, batch.observation, hp.dueling);
  const taken = pick(all, tf.reshape(batch.action, [-1]));
  const error = tf.sub(taken, target);
  const capped = clip(error, tf.neg(hp.huberDelta), hp.huberDelta);
  const huber = tf.mul(capped, tf.sub(error, tf.mul(capped, 0.5)));
  return { loss: tf.mean(tf.mul(batch.weight, huber)), priority: tf.abs(error), all, taken };
}

/** Deep Q-learning (Mnih et al., 2015), double (van Hasselt et al., 2016) and dueling (Wang et al., 2016) by option. */
export const DQN = defineAlgorithm({
  name: 'DQN',
  kind: 'off-policy',
  module: import.meta.url,
  epsilonGreedy: true,
  hyperparameters: Q_HYPERPARAMETERS,
  ...Q_POLICY,
  losses: {
    q: {
      loss(context) {
        const { loss, priority, taken } = temporalDifference(context);
        return { loss, priority, meanQ: tf.mean(taken) };
      },
    },
  },
});
