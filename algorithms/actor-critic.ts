// What the algorithms with a squashed actor and Q critics share: DDPG, TD3, SAC and TD3BC.

import type { ActContext, AlgorithmContext, CloningBatch, TransitionBatch } from '../src/agent/algorithm/definition.js';
import { assertBoundedActions } from '../src/agent/algorithm/helpers.js';
import type { HyperparameterSchema, TracedHyperparameters } from '../src/agent/algorithm/hyperparameters.js';
import { SHARED_HYPERPARAMETERS } from '../src/agent/algorithm/shared-hyperparameters.js';
import { stopGradient, type Tensor, tf } from '../src/engine/index.js';
import type { Space } from '../src/env/spaces.js';
import type { Noise } from '../src/nn/distributions.js';
import type { Network, NetworkSpec } from '../src/nn/network.js';
import { cloneActorCritic } from './cloning.js';

const LEARNING_RATE = { default: 1e-3, min: 0, scale: 'log', search: { min: 3e-4, max: 3e-3 } } as const;

export const ACTOR_CRITIC_HYPERPARAMETERS = {
  lrActor: { ...LEARNING_RATE, description: "The actor's learning rate." },
  lrCritic: { ...LEARNING_RATE, description: "The critics' learning rate." },
} as const satisfies HyperparameterSchema;

export const LEARN_STEP = { ...SHARED_HYPERPARAMETERS['off-policy'].learnStep, default: 2 } as const;

export const EXPLORATION_HYPERPARAMETERS = {
  explNoise: {
    default: 0.1,
    min: 0,
    description: 'The scale of the noise on actions, whose bounds count as −1 and 1.',
  },
  ouNoise: {
    default: false,
    description: 'Ornstein-Uhlenbeck noise, which is correlated in time, in place of Gaussian noise.',
  },
  theta: { default: 0.15, min: 0, max: 1, description: 'How strongly Ornstein-Uhlenbeck noise is drawn back to zero.' },
  dt: { default: 1, min: 0, max: 1, description: 'The time step of Ornstein-Uhlenbeck noise.' },
} as const satisfies HyperparameterSchema;

export const CONTINUOUS = { actionSpaces: ['Box'], net: { hidden: [64, 64], activation: 'relu' } } as const;

export function criticSpec(algorithm: string, actionSpace: Space): NetworkSpec {
  assertBoundedActions(algorithm, actionSpace);
  return { outputs: 1, extraInputs: actionSpace.size, target: true };
}

export function actorSpec(actionSpace: Space): NetworkSpec {
  return { outputs: actionSpace.size, outputGain: 0.1, target: true };
}

export function actionOf(actor: Network, observation: Tensor): Tensor {
  return tf.tanh(actor(observation));
}

/** A critic's Q-value for each row, as [rows]. */
export function qOf(critic: Network, observation: Tensor, action: Tensor): Tensor {
  return tf.reshape(critic(observation, action), [-1]);
}

export function withNoise(
  action: Tensor,
  noise: Noise,
  hp: TracedHyperparameters<typeof EXPLORATION_HYPERPARAMETERS>,
): Tensor {
  const draw = hp.ouNoise ? noise.ornsteinUhlenbeck(action.shape, hp) : noise.normal(action.shape);
  return tf.add(action, tf.mul(hp.explNoise, draw));
}

export function actWithNoise({
  nets,
  observation,
  deterministic,
  noise,
  hp,
}: ActContext<typeof EXPLORATION_HYPERPARAMETERS, 'actor'>) {
  const action = actionOf(nets.actor, observation);
  return { action: deterministic ? action : withNoise(action, noise, hp) };
}

/** The critic's value of the deterministic actor's action. */
export function actorValue({
  nets,
  observation,
}: Pick<AlgorithmContext<unknown, 'actor' | 'critic'>, 'nets'> & { observation: Tensor }): Tensor {
  return qOf(nets.critic, observation, actionOf(nets.actor, observation));
}

/** The cloning loss of a deterministic actor, and of one critic or two. */
export function cloningLoss({ nets, batch }: Pick<AlgorithmContext, 'nets'> & { batch: CloningBatch }) {
  const critics = nets.critic2 ? [nets.critic, nets.critic2] : [nets.critic];
  const values = critics.map((critic) => qOf(critic, batch.observation, batch.action));
  return cloneActorCritic(actionOf(nets.actor, batch.observation), values, batch);
}

/**
 * Adds to an actor's `loss` the squared distance from the action of the actor that the member was given, if it was given
 * one. As in TD3+BC, the distance is scaled by the size of `q`, so the balance holds for rewards of any size.
 */
export function withAnchor(
  loss: Tensor,
  q: Tensor,
  { nets, anchor }: Pick<AlgorithmContext<unknown, 'actor'>, 'nets' | 'anchor'>,
  choose: (actor: Network) => Tensor,
): Tensor {
  if (!anchor) return loss;
  const distance = tf.mean(tf.square(tf.sub(choose(nets.actor), choose(anchor.nets.actor))));
  return tf.add(loss, tf.mul(distance, tf.mul(anchor.weight, stopGradient(tf.mean(tf.abs(q))))));
}

/** The deterministic policy gradient's loss: minus the critic's value of the actor's action. */
export function actorLoss(
  context: Pick<AlgorithmContext<unknown, 'actor' | 'critic'>, 'nets' | 'anchor'> & { batch: TransitionBatch },
): Tensor {
  const { observation } = context.batch;
  const q = actorValue({ nets: context.nets, observation });
  return withAnchor(tf.neg(tf.mean(q)), q, context, (actor) => actionOf(actor, observation));
}

/** The sum of the critics' squared errors against one target. */
export function criticLoss(critics: readonly Network[], batch: TransitionBatch, nextValue: Tensor) {
  const target = tf.add(batch.reward, tf.mul(batch.discount, nextValue));
  const values = critics.map((critic) => qOf(critic, batch.observation, batch.action));
  const errors = values.map((value) => tf.sub(value, target));
  return {
    loss: tf.mean(tf.mul(batch.weight, tf.addN(errors.map((error) => tf.square(error))))),
    priority: tf.div(tf.addN(errors.map((error) => tf.abs(error))), errors.length),
    meanQ: tf.mean(values[0]),
  };
}
