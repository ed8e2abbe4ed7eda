import { mutateValue, sampleValue } from '../agent/algorithm/hyperparameters.js';
import type { Member } from '../agent/member/member.js';
import type { MemberState } from '../agent/member/state.js';
import type { Random } from '../core/random.js';
import { type Activation, offsetsOf } from '../nn/mlp.js';
import type { NetworkState } from '../nn/network.js';
import { addLayer, removeLayer, resizeLayer } from '../nn/resize.js';
import { mutateEncoders } from './encoder-mutators.js';
import { type Dimension, dimensionsOf, reflect } from './search-space.js';

// Each function changes a member in place and returns the mutation's name, or undefined if the limits allow no change.

const WIDTH_STEPS = [16, 32];
const ACTIVATIONS: readonly Activation[] = ['tanh', 'relu', 'elu', 'gelu'];
const PERTURBED_SHARE = 0.1;
/** The share of fresh values that are drawn near the default, where they may be. */
const NEAR_DEFAULT_SHARE = 0.9;
/** Around a default, the deviation is a factor of 2, or at most this share of the range. */
const MAX_DEVIATION = 0.25;

/** The networks with hidden layers. They all get the same changes, so they keep one shape. */
function networksWithHiddenLayers(state: MemberState): [string, NetworkState][] {
  return Object.entries(state.networks).filter(([, network]) => network.architecture.hidden.length > 0);
}

function changeDepth(state: MemberState, random: Random): string | undefined {
  const networks = networksWithHiddenLayers(state);
  const depth = networks[0][1].architecture.hidden.length;
  const [canAdd, canRemove] = [depth < state.net.maxLayers, depth > state.net.minLayers];
  if (!canAdd && !canRemove) return undefined;
  const add = canAdd && (!canRemove || random.uniform() < 0.5);
  const after = random.integer(depth);
  for (const [name, network] of networks) state.networks[name] = add ? addLayer(network, after) : removeLayer(network);
  return add ? 'add layer' : 'remove layer';
}

function changeWidth(state: MemberState, random: Random): string | undefined {
  const networks = networksWithHiddenLayers(state);
  const { minWidth, maxWidth } = state.net;
  const index = random.integer(networks[0][1].architecture.hidden.length);
  const { width } = networks[0][1].architecture.hidden[index];
  const step = random.pick(WIDTH_STEPS);
  // One mutation removes at most half of a layer's units.
  const choices = [Math.min(maxWidth, width + step), Math.max(minWidth, width - step, Math.ceil(width / 2))].filter(
    (next) => next !== width,
  );
  if (choices.length === 0) return undefined;
  const next = random.pick(choices);
  for (const [name, network] of networks) state.networks[name] = resizeLayer(network, index, next, random);
  return next > width ? 'widen' : 'narrow';
}

export function mutateArchitecture(state: MemberState, newLayer: number, random: Random): string | undefined {
  const hasDense = networksWithHiddenLayers(state).length > 0;
  const hasEncoder = Object.values(state.networks).some(({ architecture }) => architecture.encoder);
  const onEncoders = hasEncoder && (!hasDense || random.uniform() < 0.5);
  const change = onEncoders ? mutateEncoders(state, random.uniform() < newLayer, random) : undefined;
  if (change || !hasDense) return change;
  if (random.uniform() < newLayer)
    return changeDepth(state, random) ?? (newLayer < 1 ? changeWidth(state, random) : undefined);
  return changeWidth(state, random) ?? (newLayer > 0 ? changeDepth(state, random) : undefined);
}

/** Adds Gaussian noise to a share of the weights. `sd` is relative to the size of each layer's weights. */
export function mutateParameters(state: MemberState, sd: number, random: Random): string {
  for (const { architecture, weights } of Object.values(state.networks)) {
    const { layers, tensors } = offsetsOf(architecture);
    const matrices = [
      ...layers.map(({ weight, bias }) => weights.subarray(weight, bias)),
      ...tensors
        .filter(({ shape }) => shape.length > 1 || architecture.custom)
        .map(({ offset, size }) => weights.subarray(offset, offset + size)),
    ];
    for (const matrix of matrices) {
      let squares = 0;
      for (let i = 0; i < matrix.length; i++) squares += matrix[i] ** 2;
      const scale = sd * Math.sqrt(squares / matrix.length);
      for (let left = Math.ceil(matrix.length * PERTURBED_SHARE); left > 0; left--) {
        matrix[random.integer(matrix.length)] += scale * random.normal();
      }
    }
  }
  return 'parameters';
}

export function mutateActivation(state: MemberState, random: Random): string | undefined {
  const networks = networksWithHiddenLayers(state);
  if (networks.length === 0) return undefined;
  const activation = random.pick(ACTIVATIONS.filter((name) => name !== networks[0][1].architecture.activation));
  for (const [, network] of networks) network.architecture = { ...network.architecture, activation };
  return `activation ${activation}`;
}

export function mutateHyperparameter(member: Member<unknown>, random: Random): string | undefined {
  const dimensions = dimensionsOf(member);
  if (dimensions.length === 0) return undefined;
  const { name, entry, range } = random.pick(dimensions);
  const { hp } = member.state;
  hp[name] = mutateValue(entry, range, hp[name] as number, random);
  return name;
}

/** Usually a value from the algorithm's own range or, if it has none, around its default. Otherwise undefined. */
function sampleNearDefault(
  { entry, range, doubling = 1, toUnit, fromUnit }: Dimension,
  random: Random,
): number | undefined {
  if (entry.default < range.min || entry.default > range.max || random.uniform() >= NEAR_DEFAULT_SHARE)
    return undefined;
  if (entry.search) return fromUnit(random.uniform(toUnit(entry.search.min), toUnit(entry.search.max)));
  return fromUnit(reflect(toUnit(entry.default) + Math.min(doubling, MAX_DEVIATION) * random.normal()));
}

/**
 * Resamples each searched hyperparameter with probability `rate`. The others take a Gaussian step of `sd` of their
 * range. With `nearDefaults`, most fresh values lie around the algorithm's default, if that is in the range.
 */
export function resample(
  member: Member<unknown>,
  { rate, sd = 0, nearDefaults = false }: { rate: number; sd?: number; nearDefaults?: boolean },
  random: Random,
): string | undefined {
  const dimensions = dimensionsOf(member);
  const { hp } = member.state;
  for (const dimension of dimensions) {
    const { name, entry, range, toUnit, fromUnit } = dimension;
    const value = hp[name] as number;
    if (random.uniform() < rate)
      hp[name] = (nearDefaults ? sampleNearDefault(dimension, random) : undefined) ?? sampleValue(entry, range, random);
    else if (range.shrinkFactor ?? range.growFactor) hp[name] = mutateValue(entry, range, value, random);
    else if (sd > 0) hp[name] = fromUnit(reflect(toUnit(value) + sd * random.normal()));
  }
  return dimensions.length > 0 ? 'resample' : undefined;
}
