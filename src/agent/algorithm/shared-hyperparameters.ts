import { DEFAULT_BETA, MAX_N_STEP } from '../../buffers/replay.js';
import type { HyperparameterSchema } from './hyperparameters.js';
import { LLM_HYPERPARAMETERS } from './llm-hyperparameters.js';

const ON_POLICY_HYPERPARAMETERS = {
  lr: { default: 1e-3, min: 0, scale: 'log', search: { min: 2e-4, max: 3e-3 }, description: "Adam's learning rate." },
  learnStep: {
    default: 1024,
    min: 1,
    integer: true,
    scale: 'log',
    search: { min: 512, max: 4096 },
    description: 'Steps in a rollout, summed over the sub-environments.',
  },
  batchSize: {
    default: 256,
    min: 1,
    integer: true,
    scale: 'log',
    search: { min: 64, max: 512 },
    description: 'Rows in a minibatch.',
  },
  updateEpochs: {
    default: 4,
    min: 1,
    integer: true,
    search: { min: 3, max: 10 },
    description: 'Passes over each rollout.',
  },
  gamma: { default: 0.99, min: 0, max: 1, scale: 'discount', description: 'The discount on future rewards.' },
  gaeLambda: {
    default: 0.95,
    min: 0,
    max: 1,
    scale: 'discount',
    description: "GAE's λ, which trades bias (0) against variance (1).",
  },
  maxGradNorm: {
    default: 0.5,
    min: 0,
    max: Infinity,
    description: "The limit on the norm of each network's gradient.",
  },
  normalizeObservations: {
    default: true,
    description: 'Standardise Box observations by their running mean and variance.',
  },
  normalizeRewards: {
    default: true,
    description: 'Divide rewards by the running root mean square of the discounted return.',
  },
  recurrent: { default: false, description: 'Give each network an LSTM, whose state lasts for an episode.' },
  maxSeqLen: {
    default: 16,
    min: 1,
    max: 512,
    integer: true,
    description: "The length of a sequence in a minibatch, which is how many steps an LSTM's gradient reaches back.",
  },
} as const satisfies HyperparameterSchema;

const OFFLINE_HYPERPARAMETERS = {
  batchSize: {
    default: 64,
    min: 1,
    integer: true,
    scale: 'log',
    search: { min: 32, max: 128 },
    description: 'Rows in a minibatch.',
  },
  gamma: ON_POLICY_HYPERPARAMETERS.gamma,
  tau: {
    default: 0.01,
    min: 0,
    max: 1,
    scale: 'log',
    search: { min: 0.003, max: 0.03 },
    description: 'The Polyak coefficient: how far a target network moves towards its network after an update.',
  },
  nStep: {
    default: 1,
    min: 1,
    max: MAX_N_STEP,
    integer: true,
    description: 'How many rewards a target sums before it bootstraps.',
  },
  beta: {
    default: DEFAULT_BETA,
    min: 0,
    max: 1,
    description: "The initial exponent of prioritised replay's importance weights.",
  },
  priorEps: {
    default: 1e-6,
    min: 0,
    description: 'Added to each priority, so that every transition can still be sampled.',
  },
  maxGradNorm: { ...ON_POLICY_HYPERPARAMETERS.maxGradNorm, default: 10 },
  normalizeObservations: ON_POLICY_HYPERPARAMETERS.normalizeObservations,
  normalizeRewards: { default: false, description: 'Divide rewards by their running root mean square.' },
} as const satisfies HyperparameterSchema;

const OFF_POLICY_HYPERPARAMETERS = {
  learnStep: {
    default: 4,
    min: 1,
    integer: true,
    description: 'Steps between updates, summed over the sub-environments.',
  },
  randomHold: {
    default: 100,
    min: 1,
    max: 10_000,
    integer: true,
    description: 'The most steps for which a random action is held. 1 is plain epsilon-greedy.',
  },
  ...OFFLINE_HYPERPARAMETERS,
} as const satisfies HyperparameterSchema;

/**
 * The hyperparameters that every algorithm of a kind has, because Finch itself reads them. To change one's default or
 * search range in your own algorithm, copy its entry:
 * `gamma: { ...SHARED_HYPERPARAMETERS['on-policy'].gamma, default: 0.9 }`.
 */
export const SHARED_HYPERPARAMETERS = {
  'on-policy': ON_POLICY_HYPERPARAMETERS,
  'off-policy': OFF_POLICY_HYPERPARAMETERS,
  offline: OFFLINE_HYPERPARAMETERS,
  ...LLM_HYPERPARAMETERS,
} as const;

/** How an algorithm gets its data, which decides the training function that runs it. */
export type Kind = 'on-policy' | 'off-policy' | 'offline';

const { learnStep, randomHold, batchSize, gamma, tau, maxGradNorm, normalizeObservations } = OFF_POLICY_HYPERPARAMETERS;

/** The shared hyperparameters of multi-agent algorithms. A team's replay is uniform and one-step, so it has fewer. */
export const TEAM_HYPERPARAMETERS = {
  'on-policy': ON_POLICY_HYPERPARAMETERS,
  'off-policy': { learnStep, randomHold, batchSize, gamma, tau, maxGradNorm, normalizeObservations },
};
