// The defaults of a population that is made for a game of several players. They replace the algorithm's own.
import type { Space } from '../../env/spaces.js';
import { imagesIn } from '../../nn/images.js';
import { netSchema } from '../../nn/network.js';
import type { Algorithm } from '../algorithm/definition.js';
import type { NumberHyperparameter } from '../algorithm/hyperparameters.js';

type Overrides = Record<string, Pick<NumberHyperparameter, 'default' | 'search'> | { default: boolean }>;

/** The entropy bonus before it is annealed. With much less, a policy stops trying the move that would have saved it. */
export const GAME_ENTROPY = 0.2;

/**
 * These are not searched, but for the learning rate. Matches would favour whichever member spends most on updates, and
 * whichever has the least entropy, although that member is the easiest to exploit.
 */
const OVERRIDES: Record<string, Overrides> = {
  'on-policy': {
    lr: { default: 2e-3, search: { min: 1e-3, max: 3e-3 } },
    learnStep: { default: 4096 },
    batchSize: { default: 512 },
    updateEpochs: { default: 2 },
    gaeLambda: { default: 0.9 },
    entCoef: { default: GAME_ENTROPY },
    normalizeObservations: { default: false },
  },
  'off-policy': {
    learnStep: { default: 64 },
    batchSize: { default: 128 },
    randomHold: { default: 1 },
    normalizeObservations: { default: false },
  },
};

/** An image with no side longer than this is taken for a board. */
const MAX_BOARD_SIDE = 11;

/** A board gets one layer of 4×4 filters, which learn a local pattern once for all places. */
function netFor(space: Space) {
  const images = imagesIn(space, {});
  if (images.length > 0 && images.every(({ shape }) => Math.max(...shape.slice(-2)) <= MAX_BOARD_SIDE))
    return { hidden: [128], cnn: { channels: [48], kernels: [4], strides: [1], padding: 'valid' } };
  const width = space.size <= 20 ? 64 : space.size <= 128 ? 128 : 256;
  return { hidden: [width, width] };
}

/** The algorithm as `createPopulation` sees it for a game. */
export function forGames(algorithm: Algorithm, observationSpace: Space): Algorithm {
  const { kind, hyperparameters, defaults, definition } = algorithm;
  const own = Object.entries(OVERRIDES[kind] ?? {}).filter(([name]) => name in hyperparameters);
  const entries = own.map(([name, entry]) => [name, { ...hyperparameters[name], search: undefined, ...entry }]);
  const net = netSchema.parse({ ...netFor(observationSpace), activation: 'relu' });
  return {
    ...algorithm,
    hyperparameters: { ...hyperparameters, ...Object.fromEntries(entries) },
    defaults: { ...defaults, ...Object.fromEntries(own.map(([name, entry]) => [name, entry.default])) },
    definition: { ...definition, net: { ...definition.net, ...net } },
  };
}
