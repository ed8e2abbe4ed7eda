// How config files spell the library's options, for errors and warnings.
import type { AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { isLlmKind } from '../../src/agent/algorithm/llm-definition.js';
import { netSchema } from '../../src/nn/network.js';
import { type KeyNames, optionKeys, trainerKeyNames } from '../../src/training/spec/key-names.js';
import { snakeCase } from './entry.js';
import { MINI_BATCH } from './schema.js';

/** Each name, or `prefix` and the name, with the key of that name in a section. */
const inSection = (section: string, names: string[], prefix = ''): Record<string, string> =>
  Object.fromEntries(names.map((name) => [prefix + name, `${section}.${name}`]));

const EPISODE_KEYS = {
  ...inSection('environment', ['numEnvs', 'maxEpisodeSteps', 'frameStack', 'processes', 'swapChannels']),
  ...inSection('network', Object.keys(netSchema.shape)),
  ...inSection('network', Object.keys(netSchema.shape), 'net.'),
  evalEnv: 'evalEnvironment',
  capacity: 'replayBuffer.maxSize',
};

const LANGUAGE_KEYS = {
  ...inSection('environment', ['batchSize', 'conversationTemplate', 'rewards', 'rewardTimeout', 'rewardConcurrency']),
  'hp.batchSize': `algorithm.${MINI_BATCH}`,
  maxContextLength: 'network.maxContextLength',
  maxSteps: 'training.iterations',
  rewardFn: 'environment.reward',
  trainDataset: 'the training data',
  testDataset: 'the held-out data',
};

/** The options that the command sets itself, and that a file may not. */
const OUTPUTS = { runDir: '--out', checkpointPath: '--out', elitePath: "the run's elite", logCsv: "the run's metrics" };

function inFileForm(keys: Record<string, string>): KeyNames {
  const all = Object.entries({ ...keys, ...OUTPUTS });
  return { keys: new Map(all.map(([name, key]) => [name, snakeCase(key)])), owner: '' };
}

export function fileKeyNames(algorithm: AlgorithmBase): KeyNames {
  return inFileForm({
    ...optionKeys('file', algorithm),
    ...optionKeys('file', { ...algorithm, selfPlay: true } as AlgorithmBase),
    ...(isLlmKind(algorithm.kind) ? LANGUAGE_KEYS : EPISODE_KEYS),
    search: 'mutation.rlHpSelection',
    size: 'training.popSize',
  });
}

export function trainerFileKeyNames(algorithm: AlgorithmBase): KeyNames {
  return inFileForm({
    ...Object.fromEntries(trainerKeyNames(algorithm).keys),
    ...inSection('agentTrainer', ['agentClass', 'envClass', 'workflowClass', 'trainDataset', 'valDataset']),
    ...inSection('data', ['trainFiles', 'valFiles'], 'data.'),
    ...Object.fromEntries(['agentArgs', 'envArgs', 'workflowArgs'].map((name) => [name, name])),
    testDataset: 'agentTrainer.valDataset',
  });
}
