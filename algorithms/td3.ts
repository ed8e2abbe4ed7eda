import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import type { ReplayContext } from '../src/agent/algorithm/definition.js';
import type { HyperparameterSchema, TracedHyperparameters } from '../src/agent/algorithm/hyperparameters.js';
import { clip, type Tensor, tf } from '../src/engine/index.js';
import type { Space } from '../src/env/spaces.js';
import type { Noise } from '../src/nn/distributions.js';
import {
  ACTOR_CRITIC_HYPERPARAMETERS,
  actionOf,
  actorLoss,
  actorSpec,
  actorValue,
  actWithNoise,
  CONTINUOUS,
  cloningLoss,
  criticLoss,
  criticSpec,
  EXPLORATION_HYPERPARAMETERS,
  LEARN_STEP,
  qOf,
} from './actor-critic.js';

export const TD3_HYPERPARAMETERS = {
  ...ACTOR_CRITIC_HYPERPARAMETERS,
  policyFreq: {
    default: 2,
    min: 1,
    integer: true,
    description: "The critics' updates for each update of the actor and the targets.",
  },
  policyNoise: { default: 0.2, min: 0, description: "The scale of the smoothing noise on the target actor's action." },
  noiseClip: { default: 0.5, min: 0, description: "The limit on the smoothing noise on the target actor's action." },
} as const satisfies HyperparameterSchema;

export function twinNetworks(algorithm: string, actionSpace: Space) {
  const critic = criticSpec(algorithm, actionSpace);
  return { actor: actorSpec(actionSpace), critic, critic2: critic };
}

/**
 * Target policy smoothing: adds clipped noise to an action, so that the actor can't exploit a narrow peak of the
 * critics.
 */
export function smoothTargetAction(
  action: Tensor,
  noise: Noise,
  hp: TracedHyperparameters<typeof TD3_HYPERPARAMETERS>,
): Tensor {
  const clippedNoise = clip(tf.mul(noise.normal(action.shape), hp.policyNoise), tf.neg(hp.noiseClip), hp.noiseClip);
  return clip(tf.add(action, clippedNoise), -1, 1);
}

/** Both critics learn the lower of the targets' values, for a next action with smoothing noise. */
export const TWIN_CRITIC_LOSS = {
  trains: ['critic', 'critic2'],
  moves: [],
  lr: 'lrCritic',
  loss({ nets, targets, batch, noise, hp }: ReplayContext<typeof TD3_HYPERPARAMETERS, 'actor' | 'critic' | 'critic2'>) {
    const action = smoothTargetAction(actionOf(targets.actor, batch.nextObservation), noise, hp);
    const nextValue = tf.minimum(
      qOf(targets.critic, batch.nextObservation, action),
      qOf(targets.critic2, batch.nextObservation, action),
    );
    return criticLoss([nets.critic, nets.critic2], batch, nextValue);
  },
} as const;

/** The actor, and with it every target, moves only once in `policyFreq` updates. */
export const DELAYED_ACTOR = {
  trains: ['actor'],
  moves: ['actor', 'critic', 'critic2'],
  lr: 'lrActor',
  every: 'policyFreq',
} as const;

/** Twin Delayed DDPG (Fujimoto et al., 2018). */
export const TD3 = defineAlgorithm({
  name: 'TD3',
  kind: 'off-policy',
  module: import.meta.url,
  ...CONTINUOUS,
  hyperparameters: { ...TD3_HYPERPARAMETERS, ...EXPLORATION_HYPERPARAMETERS, learnStep: LEARN_STEP },
  networks: ({ actionSpace }) => twinNetworks('TD3', actionSpace),
  act: actWithNoise,
  value: actorValue,
  warmStart: { anchored: true, cloningLoss },
  losses: {
    critic: TWIN_CRITIC_LOSS,
    actor: {
      ...DELAYED_ACTOR,
      loss: actorLoss,
    },
  },
});
