import { DEFAULT_BETA, MAX_N_STEP } from '../../buffers/replay.js';
import type { HyperparameterSchema } from './hyperparameters.js';

/** What the on-policy runtime reads, whatever the algorithm. */
export const ON_POLICY_HYPERPARAMETERS = {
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
    description: "GAE's trade between bias (0) and variance (1).",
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
  recurrent: { default: false, description: 'Give each network an LSTM, which remembers through an episode.' },
  maxSeqLen: {
    default: 16,
    min: 1,
    max: 512,
    integer: true,
    description: 'The steps of a sequence in a minibatch, and so how far back the gradient of an LSTM reaches.',
  },
} as const satisfies HyperparameterSchema;

/** What the runtime reads for every algorithm that learns from a dataset. */
export const OFFLINE_HYPERPARAMETERS = {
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
    description: 'How far a target network moves towards its network after an update.',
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
    description: "The first strength of prioritised replay's importance weights.",
  },
  priorEps: {
    default: 1e-6,
    min: 0,
    description: 'Added to each priority, so that no transition is left out for good.',
  },
  maxGradNorm: { ...ON_POLICY_HYPERPARAMETERS.maxGradNorm, default: 10 },
  normalizeObservations: ON_POLICY_HYPERPARAMETERS.normalizeObservations,
  normalizeRewards: { default: false, description: 'Divide rewards by their running root mean square.' },
} as const satisfies HyperparameterSchema;

/** What the off-policy runtime reads, whatever the algorithm. */
export const OFF_POLICY_HYPERPARAMETERS = {
  learnStep: {
    default: 4,
    min: 1,
    integer: true,
    description: 'Steps, summed over the sub-environments, for each update.',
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

export const SHARED_HYPERPARAMETERS = {
  'on-policy': ON_POLICY_HYPERPARAMETERS,
  'off-policy': OFF_POLICY_HYPERPARAMETERS,
  offline: OFFLINE_HYPERPARAMETERS,
};

/** How an algorithm gets its data, which decides the training function that runs it. */
export type Kind = keyof typeof SHARED_HYPERPARAMETERS;

const { learnStep, randomHold, batchSize, gamma, tau, maxGradNorm, normalizeObservations } = OFF_POLICY_HYPERPARAMETERS;

/** A team's replay is uniform and one-step. */
export const TEAM_HYPERPARAMETERS = {
  'on-policy': ON_POLICY_HYPERPARAMETERS,
  'off-policy': { learnStep, randomHold, batchSize, gamma, tau, maxGradNorm, normalizeObservations },
};
