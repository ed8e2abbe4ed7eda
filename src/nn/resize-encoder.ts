// Resizes a network's CNNs and LSTM. As with dense layers, growing keeps the outputs, and Adam's moments are carried
// over.
import type { Random } from '../core/random.js';
import { sum } from '../core/statistics.js';
import {
  type ConvLayer,
  type Encoder,
  encodedSize,
  FORGET_BIAS,
  lastChannels,
  positionsOf,
  randomTensorWeight,
} from './encoder.js';
import { offsetsOf, type ParameterOffsets } from './mlp.js';
import type { NetworkState } from './network.js';
import { keptUnits, meanOf, NEW, newUnits, range, rebuild, residualGroup, unchanged } from './resize.js';

type TensorPlace = ParameterOffsets['tensors'][number];

/** A layer of the new CNN. `from` is the old layer that it continues or is modelled on, and `units` its old channels. */
interface ConvMapping {
  layer: ConvLayer;
  from: number;
  units: number[];
  isNew?: boolean;
}

/**
 * How a new tensor maps to an old one: for each axis, each position's old index or `NEW`. `start` gives new entries.
 */
interface TensorMapping {
  from: TensorPlace;
  axes: number[][];
  start(place: number[], shape: number[]): number;
}

function encoderOf({ architecture }: NetworkState): Encoder {
  return architecture.encoder as Encoder;
}

/** The index of an image's first filter among the encoder's tensors. */
function firstTensor({ images }: Encoder, image: number): number {
  return 2 * sum(images.slice(0, image).map(({ layers }) => layers.length));
}

function unchangedLayers(encoder: Encoder, image: number): ConvMapping[] {
  return encoder.images[image].layers.map((layer, from) => ({ layer, from, units: range(layer.channels) }));
}

function moveTensor(
  old: NetworkState,
  next: NetworkState,
  to: TensorPlace,
  { from, axes, start }: TensorMapping,
): void {
  const moment = meanOf(old.v, from.offset, from.size);
  const place = axes.map(() => 0);
  for (let at = to.offset; at < to.offset + to.size; at++) {
    let source = 0;
    for (let axis = 0; axis < axes.length && source >= 0; axis++) {
      const index = axes[axis][place[axis]];
      source = index === NEW ? NEW : source * from.shape[axis] + index;
    }
    const kept = source === NEW ? undefined : from.offset + source;
    next.weights[at] = kept === undefined ? start(place, to.shape) : old.weights[kept];
    next.m[at] = kept === undefined ? 0 : old.m[kept];
    next.v[at] = kept === undefined ? moment : old.v[kept];
    if (next.target && old.target) next.target[at] = kept === undefined ? next.weights[at] : old.target[kept];
    for (let axis = axes.length - 1; axis >= 0 && ++place[axis] === to.shape[axis]; axis--) place[axis] = 0;
  }
}

/** Rebuilds a network with other layers for one image, or other units for the LSTM. */
function rebuildEncoder(
  old: NetworkState,
  change: { image?: number; layers?: ConvMapping[]; lstmUnits?: number[] },
  random: Random,
): NetworkState {
  const before = encoderOf(old);
  const { layers: dense, tensors } = offsetsOf(old.architecture);
  const { lstmUnits = range(before.lstm) } = change;
  const stacks = before.images.map(
    (_, image) => (image === change.image && change.layers) || unchangedLayers(before, image),
  );
  const images = before.images.map((image, i) => ({ ...image, layers: stacks[i].map(({ layer }) => layer) }));
  const shifted = (units: number[], by: number): number[] => units.map((unit) => (unit === NEW ? NEW : unit + by));
  /** Initialises a weight: random from an old input to a new unit, and zero out of a new unit, so no output changes. */
  const incoming =
    (inputs: number[], outputs: number[]): TensorMapping['start'] =>
    (place, shape) =>
      inputs[place[place.length - 2]] !== NEW && outputs[place[place.length - 1]] === NEW
        ? randomTensorWeight(shape, random)
        : 0;

  const mappings: TensorMapping[] = [];
  let encoded: number[] = [];
  let base = 0;
  for (const [i, image] of before.images.entries()) {
    let inputs = range(image.frames * image.channels);
    for (const { layer, from, units, isNew } of stacks[i]) {
      const [filter, bias] = tensors.slice(firstTensor(before, i) + 2 * from);
      const side = filter.shape[0];
      const taps = range(layer.kernel)
        .map((tap) => tap - (layer.kernel - side) / 2)
        .map((tap) => (isNew || tap < 0 || tap >= side ? NEW : tap));
      mappings.push({
        from: filter,
        axes: [taps, taps, inputs, units],
        start: layer.residual ? () => 0 : incoming(inputs, units),
      });
      mappings.push({ from: bias, axes: [isNew ? newUnits(units.length) : units], start: () => 0 });
      inputs = units;
    }
    const [positions, depth] = [positionsOf(image, before.padding), lastChannels(image)];
    encoded = encoded.concat(range(positions).flatMap((position) => shifted(inputs, base + position * depth)));
    base += positions * depth;
  }
  const size = encodedSize(before);
  encoded = encoded.concat(shifted(range(size - base), base));
  if (before.lstm > 0) {
    const gates = range(4).flatMap((gate) => shifted(lstmUnits, gate * before.lstm));
    const [input, recurrent, bias] = tensors.slice(-3);
    mappings.push(
      { from: input, axes: [encoded, gates], start: incoming(encoded, gates) },
      { from: recurrent, axes: [lstmUnits, gates], start: incoming(lstmUnits, gates) },
      {
        from: bias,
        axes: [gates],
        start: ([column]) => (Math.floor(column / lstmUnits.length) === 1 ? FORGET_BIAS : 0),
      },
    );
  }

  const others = size + before.lstm;
  const rows = encoded.concat(shifted(lstmUnits, size), shifted(range(old.architecture.inputs - others), others));
  const newInput = { inputs: rows.length, encoder: { ...before, images, lstm: lstmUnits.length } };
  const next = rebuild(
    old,
    old.architecture.hidden,
    dense.map(unchanged).with(0, { ...unchanged(dense[0]), rows }),
    newInput,
  );
  for (const [i, to] of offsetsOf(next.architecture).tensors.entries()) moveTensor(old, next, to, mappings[i]);
  return next;
}

/** Sums the squares of a range of weights for each index along one axis, which has `length` entries `stride` apart. */
function squaresBy({ weights }: NetworkState, offset: number, size: number, length: number, stride: number): number[] {
  const totals = new Array<number>(length).fill(0);
  for (let i = 0; i < size; i++) totals[Math.floor(i / stride) % length] += weights[offset + i] ** 2;
  return totals;
}

/** Changes the number of channels of a convolution and its residual group. */
export function resizeChannels(
  network: NetworkState,
  image: number,
  index: number,
  channels: number,
  random: Random,
): NetworkState {
  const encoder = encoderOf(network);
  const { layers } = encoder.images[image];
  const [first, last] = residualGroup(layers, index);
  const width = layers[index].channels;
  const units = keptUnits(width, channels, () => {
    const { tensors, layers: dense } = offsetsOf(network.architecture);
    const filterOf = (layer: number): TensorPlace => tensors[firstTensor(encoder, image) + 2 * layer];
    const sizes = encoder.images.map((each) => positionsOf(each, encoder.padding) * lastChannels(each));
    const { weight, outputs } = dense[0];
    const after =
      last + 1 < layers.length
        ? filterOf(last + 1)
        : { offset: weight + sum(sizes.slice(0, image)) * outputs, size: sizes[image] * outputs, shape: [outputs] };
    const outgoing = squaresBy(network, after.offset, after.size, width, after.shape[after.shape.length - 1]);
    return squaresBy(network, filterOf(first).offset, filterOf(first).size, width, 1).map(
      (into, unit) => into * outgoing[unit],
    );
  });
  const resized = unchangedLayers(encoder, image).map((mapping, at) =>
    at < first || at > last ? mapping : { ...mapping, layer: { ...mapping.layer, channels }, units },
  );
  return rebuildEncoder(network, { image, layers: resized }, random);
}

/** Adds or drops the outer ring of a filter. With `same` padding and a kernel no less than its stride, it stays centred. */
export function resizeKernel(
  network: NetworkState,
  image: number,
  index: number,
  by: 2 | -2,
  random: Random,
): NetworkState {
  const layers = unchangedLayers(encoderOf(network), image);
  layers[index].layer = { ...layers[index].layer, kernel: layers[index].layer.kernel + by };
  return rebuildEncoder(network, { image, layers }, random);
}

/** Adds a zeroed residual convolution after another. */
export function addConvolution(network: NetworkState, image: number, index: number, random: Random): NetworkState {
  const layers = unchangedLayers(encoderOf(network), image);
  const added = {
    ...layers[index],
    layer: { ...layers[index].layer, kernel: 3, stride: 1, residual: true },
    isNew: true,
  };
  return rebuildEncoder(network, { image, layers: layers.toSpliced(index + 1, 0, added) }, random);
}

/**
 * Removes the residual convolution with the smallest weights. There must be one: the others change the image's size.
 */
export function removeConvolution(network: NetworkState, image: number, random: Random): NetworkState {
  const encoder = encoderOf(network);
  const layers = unchangedLayers(encoder, image);
  const { tensors } = offsetsOf(network.architecture);
  const squaredNorm = ({ from }: ConvMapping): number => {
    const { offset, size } = tensors[firstTensor(encoder, image) + 2 * from];
    return squaresBy(network, offset, size, 1, 1)[0];
  };
  const [smallest] = layers.filter(({ layer }) => layer.residual).sort((a, b) => squaredNorm(a) - squaredNorm(b));
  return rebuildEncoder(network, { image, layers: layers.filter((mapping) => mapping !== smallest) }, random);
}

export function resizeLstm(network: NetworkState, width: number, random: Random): NetworkState {
  const encoder = encoderOf(network);
  const lstmUnits = keptUnits(encoder.lstm, width, () => {
    const { weight, outputs } = offsetsOf(network.architecture).layers[0];
    return squaresBy(network, weight + encodedSize(encoder) * outputs, encoder.lstm * outputs, encoder.lstm, outputs);
  });
  return rebuildEncoder(network, { lstmUnits }, random);
}
