import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import type { ActContext, AlgorithmContext, CloningBatch, ReplayContext } from '../src/agent/algorithm/definition.js';
import type { HyperparameterSchema, HyperparameterValues } from '../src/agent/algorithm/hyperparameters.js';
import { clip, oneHot, pick, stopGradient, type Tensor, tf } from '../src/engine/index.js';
import { maskSize, type Space } from '../src/env/spaces.js';
import { bestAction, maskScores } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import { cloneQValues } from './cloning.js';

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

  warmStart: {
    cloningLoss: ({ nets, batch, hp }: AlgorithmContext<Schema, 'q'> & { batch: CloningBatch }) =>
      cloneQValues(qValues(nets.q, batch.observation, hp.dueling), batch),
  },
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

/** The anchor's margin, and its weight, as shares of the mean size of a Q-value. */
const ANCHOR = { margin: 0.02, weight: 0.5 };

/**
 * The large-margin loss (Hester et al., 2018) for the actions of the policy that a member was given. Q-values are both
 * policy and critic, so without it the first corrections to the values would scramble the actions.
 */
function anchorLoss(all: Tensor, { anchor, batch, hp }: ReplayContext<Schema, 'q'>): Tensor | undefined {
  if (!anchor) return undefined;
  const given = tf.argMax(maskScores(qValues(anchor.nets.q, batch.observation, hp.dueling), batch.actionMask), 1);
  const size = stopGradient(tf.mean(tf.abs(all)));
  const margins = tf.mul(tf.sub(1, oneHot(given, all.shape[1] as number)), tf.mul(size, ANCHOR.margin));
  const shortfall = tf.sub(tf.max(maskScores(tf.add(all, margins), batch.actionMask), 1), pick(all, given));
  return tf.mul(tf.mean(shortfall), tf.mul(anchor.weight, tf.mul(size, ANCHOR.weight)));
}

/** Deep Q-learning (Mnih et al., 2015), double (van Hasselt et al., 2016) and dueling (Wang et al., 2016) by option. */
export const DQN = defineAlgorithm({
  name: 'DQN',
  kind: 'off-policy',
  module: import.meta.url,
  epsilonGreedy: true,
  hyperparameters: Q_HYPERPARAMETERS,
  ...Q_POLICY,
  warmStart: { ...Q_POLICY.warmStart, anchored: true },
  losses: {
    q: {
      loss(context) {
        const { loss, priority, all, taken } = temporalDifference(context);
        const pull = anchorLoss(all, context);
        return { loss: pull ? tf.add(loss, pull) : loss, priority, meanQ: tf.mean(taken) };
      },
    },
  },
});
