// Changes to a network's CNNs and LSTM. As with dense layers, growing keeps the outputs, and the optimiser's state moves along.
import type { Random } from '../core/random.js';
import { sum } from '../core/statistics.js';
import {
  type ConvLayer,
  type Encoder,
  encodedSize,
  FORGET_BIAS,
  freshWeight,
  lastChannels,
  positionsOf,
} from './encoder.js';
import { layoutOf, type ParameterLayout } from './mlp.js';
import type { NetworkState } from './network.js';
import { fresh, keptUnits, meanOf, NEW, range, rebuild, tiedTo, unchanged } from './resize.js';

type Placed = ParameterLayout['tensors'][number];

/** A layer of the new CNN. `from` is the old layer that it continues or is modelled on, and `units` its old channels. */
interface ConvOrigin {
  layer: ConvLayer;
  from: number;
  units: number[];
  isNew?: boolean;
}

/** Where a tensor's entries come from: for each axis, each place's old index or `NEW`. */
interface TensorOrigin {
  from: Placed;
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

function unchangedLayers(encoder: Encoder, image: number): ConvOrigin[] {
  return encoder.images[image].layers.map((layer, from) => ({ layer, from, units: range(layer.channels) }));
}

function moveTensor(old: NetworkState, next: NetworkState, to: Placed, { from, axes, start }: TensorOrigin): void {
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
  change: { image?: number; layers?: ConvOrigin[]; cells?: number[] },
  random: Random,
): NetworkState {
  const before = encoderOf(old);
  const { layers: dense, tensors } = layoutOf(old.architecture);
  const { cells = range(before.lstm) } = change;
  const stacks = before.images.map(
    (_, image) => (image === change.image && change.layers) || unchangedLayers(before, image),
  );
  const images = before.images.map((image, i) => ({ ...image, layers: stacks[i].map(({ layer }) => layer) }));
  const shifted = (units: number[], by: number): number[] => units.map((unit) => (unit === NEW ? NEW : unit + by));
  /** A new unit gets weights from the old inputs. Nothing flows out of it yet. */
  const incoming =
    (inputs: number[], outputs: number[]): TensorOrigin['start'] =>
    (place, shape) =>
      inputs[place[place.length - 2]] !== NEW && outputs[place[place.length - 1]] === NEW
        ? freshWeight(shape, random)
        : 0;

  const origins: TensorOrigin[] = [];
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
      origins.push({
        from: filter,
        axes: [taps, taps, inputs, units],
        start: layer.residual ? () => 0 : incoming(inputs, units),
      });
      origins.push({ from: bias, axes: [isNew ? fresh(units.length) : units], start: () => 0 });
      inputs = units;
    }
    const [positions, depth] = [positionsOf(image, before.padding), lastChannels(image)];
    encoded = encoded.concat(range(positions).flatMap((position) => shifted(inputs, base + position * depth)));
    base += positions * depth;
  }
  const size = encodedSize(before);
  encoded = encoded.concat(shifted(range(size - base), base));
  if (before.lstm > 0) {
    const gates = range(4).flatMap((gate) => shifted(cells, gate * before.lstm));
    const [input, recurrent, bias] = tensors.slice(-3);
    origins.push(
      { from: input, axes: [encoded, gates], start: incoming(encoded, gates) },
      { from: recurrent, axes: [cells, gates], start: incoming(cells, gates) },
      { from: bias, axes: [gates], start: ([column]) => (Math.floor(column / cells.length) === 1 ? FORGET_BIAS : 0) },
    );
  }

  const others = size + before.lstm;
  const rows = encoded.concat(shifted(cells, size), shifted(range(old.architecture.inputs - others), others));
  const front = { inputs: rows.length, encoder: { ...before, images, lstm: cells.length } };
  const next = rebuild(
    old,
    old.architecture.hidden,
    dense.map(unchanged).with(0, { ...unchanged(dense[0]), rows }),
    front,
  );
  for (const [i, to] of layoutOf(next.architecture).tensors.entries()) moveTensor(old, next, to, origins[i]);
  return next;
}

/** The sum of squares of a stretch of weights, for each index along an axis of `length` whose entries lie `stride` apart. */
function squaresBy({ weights }: NetworkState, offset: number, size: number, length: number, stride: number): number[] {
  const totals = new Array<number>(length).fill(0);
  for (let i = 0; i < size; i++) totals[Math.floor(i / stride) % length] += weights[offset + i] ** 2;
  return totals;
}

/** Gives a convolution, and the residual ones tied to it, another number of channels. */
export function resizeChannels(
  network: NetworkState,
  image: number,
  index: number,
  channels: number,
  random: Random,
): NetworkState {
  const encoder = encoderOf(network);
  const { layers } = encoder.images[image];
  const [first, last] = tiedTo(layers, index);
  const width = layers[index].channels;
  const units = keptUnits(width, channels, () => {
    const { tensors, layers: dense } = layoutOf(network.architecture);
    const filterOf = (layer: number): Placed => tensors[firstTensor(encoder, image) + 2 * layer];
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
  const resized = unchangedLayers(encoder, image).map((origin, at) =>
    at < first || at > last ? origin : { ...origin, layer: { ...origin.layer, channels }, units },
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

/** Removes the residual convolution that adds least. There must be one: the others change the image's size. */
export function removeConvolution(network: NetworkState, image: number, random: Random): NetworkState {
  const encoder = encoderOf(network);
  const layers = unchangedLayers(encoder, image);
  const { tensors } = layoutOf(network.architecture);
  const strength = ({ from }: ConvOrigin): number => {
    const { offset, size } = tensors[firstTensor(encoder, image) + 2 * from];
    return squaresBy(network, offset, size, 1, 1)[0];
  };
  const [weakest] = layers.filter(({ layer }) => layer.residual).sort((a, b) => strength(a) - strength(b));
  return rebuildEncoder(network, { image, layers: layers.filter((origin) => origin !== weakest) }, random);
}

export function resizeLstm(network: NetworkState, width: number, random: Random): NetworkState {
  const encoder = encoderOf(network);
  const cells = keptUnits(encoder.lstm, width, () => {
    const { weight, outputs } = layoutOf(network.architecture).layers[0];
    return squaresBy(network, weight + encodedSize(encoder) * outputs, encoder.lstm * outputs, encoder.lstm, outputs);
  });
  return rebuildEncoder(network, { cells }, random);
}
