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
} as const satisfies HyperparameterSchema;
