import type { HyperparameterSchema } from './hyperparameters.js';

const COMMON = {
  lr: { default: 2e-4, min: 0, scale: 'log', search: { min: 5e-5, max: 1e-3 }, description: "Adam's learning rate." },
  warmupSteps: {
    default: 0,
    min: 0,
    description: 'Iterations in which the learning rate rises from 0. Below 1, a share of the schedule.',
  },
  lrSchedulerType: {
    default: 'constant',
    choices: ['constant', 'linear', 'cosine'],
    description: 'How the learning rate decays after the warm-up.',
  },
  decaySteps: {
    default: 0,
    min: 0,
    integer: true,
    description: 'The iteration at which the decay ends. 0 means the end of the run.',
  },
  minLrRatio: { default: 0, min: 0, max: 1, description: 'The share of the learning rate at which the decay ends.' },
  weightDecay: { default: 0, min: 0, description: "AdamW's decoupled weight decay." },
  maxGradNorm: { default: 1, min: 0, max: Infinity, description: "The limit on the gradient's norm." },
  updateEpochs: { default: 1, min: 1, integer: true, description: "Passes over each iteration's batch." },
  batchSize: {
    default: Infinity,
    min: 1,
    max: Infinity,
    integer: true,
    description: 'Rollouts, pairs or responses in one optimiser step. By default, all those of the iteration.',
  },
  microBatchTokens: {
    default: 384,
    min: 1,
    integer: true,
    description: 'Tokens in one forward and backward pass. It bounds the memory, and leaves the gradient the same.',
  },
  maxNewTokens: { default: 256, min: 1, integer: true, description: 'The most tokens in a completion.' },
} as const satisfies HyperparameterSchema;

const WITH_REFERENCE = {
  ...COMMON,
  referencePolicy: {
    default: 'base',
    choices: ['base', 'initial'],
    description: 'The reference policy: the model with no adapter, or with the adapter that training started from.',
  },
} as const satisfies HyperparameterSchema;

const REASONING = {
  ...WITH_REFERENCE,
  groupSize: { default: 8, min: 1, max: 65_536, integer: true, description: 'Rollouts for each row of the dataset.' },
  minNewTokens: {
    default: 0,
    min: 0,
    integer: true,
    description: 'Tokens that the model must generate before it may end its turn.',
  },
  temperature: {
    default: 1,
    min: 0.01,
    description: 'Divides the logits, in sampling and in every log-probability of the loss.',
  },
  topK: { default: 0, min: 0, integer: true, description: 'Sample among this many likeliest tokens. 0 means all.' },
  topP: {
    default: 1,
    min: 0,
    max: 1,
    description: 'Sample among the likeliest tokens whose probabilities add up to this.',
  },
  gamma: { default: 1, min: 0, max: 1, scale: 'discount', description: 'The discount from one turn to the next.' },
  credit: {
    default: 'trajectory',
    choices: ['trajectory', 'turn'],
    description:
      'Whether all turns share the return of their trajectory, or each turn gets the return from that turn onwards.',
  },
} as const satisfies HyperparameterSchema;

/** The hyperparameters that every language-model algorithm of a kind has. */
export const LLM_HYPERPARAMETERS = { 'llm-reasoning': REASONING, 'llm-preference': WITH_REFERENCE, 'llm-sft': COMMON };

export type LlmKind = keyof typeof LLM_HYPERPARAMETERS;
