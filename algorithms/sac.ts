import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { clip, stopGradient, type Tensor, tf } from '../src/engine/index.js';
import type { Noise } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import {
  ACTOR_CRITIC_HYPERPARAMETERS,
  CONTINUOUS,
  criticLoss,
  criticSpec,
  LEARN_STEP,
  qOf,
  withAnchor,
} from './actor-critic.js';
import { cloneActorCritic } from './cloning.js';

/** The logarithm of the standard deviation with which a policy that SAC was given starts to explore. */
const WARM_LOG_STD = -1.5;

type Critics = Readonly<Record<'critic' | 'critic2', Network>>;

function modeOf(actor: Network, observation: Tensor): Tensor {
  return tf.tanh(tf.split(actor(observation), 2, 1)[0]);
}

/** A Gaussian draw squashed by tanh, differentiable in the actor, and its log-density. */
function sample(actor: Network, observation: Tensor, noise: Noise): { action: Tensor; logProb: Tensor } {
  const [mean, raw] = tf.split(actor(observation), 2, 1);
  const logStd = clip(raw, -20, 2);
  const draw = noise.normal(mean.shape);
  const unsquashed = tf.add(mean, tf.mul(draw, tf.exp(logStd)));
  const gaussian = tf.sub(tf.mul(tf.add(tf.square(draw), Math.log(2 * Math.PI)), -0.5), logStd);
  // log(1 - tanh(u)²), in a form that stays finite where tanh rounds to 1.
  const logDetJacobian = tf.mul(tf.sub(tf.sub(Math.LN2, unsquashed), tf.softplus(tf.mul(unsquashed, -2))), 2);
  return { action: tf.tanh(unsquashed), logProb: tf.sum(tf.sub(gaussian, logDetJacobian), 1) };
}

function minQ({ critic, critic2 }: Critics, observation: Tensor, action: Tensor): Tensor {
  return tf.minimum(qOf(critic, observation, action), qOf(critic2, observation, action));
}

/** Soft Actor-Critic with a tuned temperature (Haarnoja et al., 2018). */
export const SAC = defineAlgorithm({
  name: 'SAC',
  kind: 'off-policy',
  module: import.meta.url,
  ...CONTINUOUS,

  hyperparameters: {
    ...ACTOR_CRITIC_HYPERPARAMETERS,
    learnStep: LEARN_STEP,
    alpha: {
      default: 1,
      min: 1e-8,
      static: true,
      description: 'The initial temperature: the weight of entropy against reward.',
    },
    tuneAlpha: {
      default: true,
      description: "Tune the temperature, at the actor's rate, to hold the entropy at its target.",
    },
    targetEntropy: {
      default: -1,
      description: 'The entropy that tuning the temperature aims for, per element of an action.',
    },
  },

  networks({ actionSpace, hp }) {
    const critic = criticSpec('SAC', actionSpace);
    return {
      actor: { outputs: 2 * actionSpace.size, outputGain: 0.1 },
      critic,
      critic2: critic,
      logAlpha: { free: [Math.log(hp.alpha)] },
    };
  },

  act: ({ nets, observation, deterministic, noise }) => ({
    action: deterministic ? modeOf(nets.actor, observation) : sample(nets.actor, observation, noise).action,
  }),

  value: ({ nets, observation }) => minQ(nets, observation, modeOf(nets.actor, observation)),

  warmStart: {
    // At the usual temperature, entropy would outweigh the rewards and pull a good policy towards random actions.
    hp: { alpha: 0.02 },
    anchored: true,
    addedOutputs: WARM_LOG_STD,
    cloningLoss({ nets, batch }) {
      const [mean, logStd] = tf.split(nets.actor(batch.observation), 2, 1);
      const values = [nets.critic, nets.critic2].map((critic) => qOf(critic, batch.observation, batch.action));
      const { loss, ...parts } = cloneActorCritic(tf.tanh(mean), values, batch);
      return { loss: tf.add(loss, tf.mul(tf.mean(tf.square(tf.sub(logStd, WARM_LOG_STD))), 0.1)), ...parts };
    },
  },

  losses: {
    critic: {
      trains: ['critic', 'critic2'],
      lr: 'lrCritic',
      loss({ nets, targets, batch, noise }) {
        const { action, logProb } = sample(nets.actor, batch.nextObservation, noise);
        const softValue = tf.sub(
          minQ(targets, batch.nextObservation, action),
          tf.mul(tf.exp(nets.logAlpha.free), logProb),
        );
        return criticLoss([nets.critic, nets.critic2], batch, softValue);
      },
    },

    // The temperature shares the actor's loss, and so its sample. Neither term has a gradient for the other's weights.
    actor: {
      trains: ['actor', 'logAlpha'],
      lr: 'lrActor',
      loss({ nets, anchor, batch, actionSpace, noise, hp }) {
        const { action, logProb } = sample(nets.actor, batch.observation, noise);
        const logAlpha = tf.reshape(nets.logAlpha.free, []);
        const alpha = stopGradient(tf.exp(logAlpha));
        const [penalty, q] = [tf.mul(alpha, logProb), minQ(nets, batch.observation, action)];
        const softLoss = tf.mean(tf.sub(penalty, q));
        const policyLoss = withAnchor(softLoss, q, { nets, anchor }, (actor) => modeOf(actor, batch.observation));
        const entropy = stopGradient(tf.neg(tf.mean(logProb)));
        const alphaLoss = tf.mul(logAlpha, tf.sub(entropy, tf.mul(hp.targetEntropy, actionSpace.size)));
        return { loss: hp.tuneAlpha ? tf.add(policyLoss, alphaLoss) : policyLoss, alpha, entropy };
      },
    },
  },
});
