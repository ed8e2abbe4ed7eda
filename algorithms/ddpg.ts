import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import {
  ACTOR_CRITIC_HYPERPARAMETERS,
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
} from './actor-critic.js';
import { TD3_HYPERPARAMETERS } from './td3.js';

/** Deep Deterministic Policy Gradient (Lillicrap et al., 2016). */
export const DDPG = defineAlgorithm({
  name: 'DDPG',
  kind: 'off-policy',
  module: import.meta.url,
  ...CONTINUOUS,

  hyperparameters: {
    ...ACTOR_CRITIC_HYPERPARAMETERS,
    ...EXPLORATION_HYPERPARAMETERS,
    learnStep: LEARN_STEP,
    policyFreq: { ...TD3_HYPERPARAMETERS.policyFreq, default: 1 },
  },

  networks: ({ actionSpace }) => ({ actor: actorSpec(actionSpace), critic: criticSpec('DDPG', actionSpace) }),
  act: actWithNoise,
  value: actorValue,
  warmStart: { anchored: true, cloningLoss },

  losses: {
    critic: {
      trains: ['critic'],
      moves: [],
      lr: 'lrCritic',
      loss: ({ nets, targets, batch }) =>
        criticLoss([nets.critic], batch, actorValue({ nets: targets, observation: batch.nextObservation })),
    },
    actor: {
      trains: ['actor'],
      moves: ['actor', 'critic'],
      lr: 'lrActor',
      every: 'policyFreq',
      loss: actorLoss,
    },
  },
});
