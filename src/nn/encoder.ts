// What comes before a network's dense layers: a CNN for each image in the observation, and then an LSTM.
import type { Random } from '../core/random.js';
import { sum } from '../core/statistics.js';
import { type Tensor, tf } from '../engine/index.js';
import { type ImageShape, pixelCount } from './images.js';

export interface ConvLayer {
  channels: number;
  kernel: number;
  stride: number;
  /**
   * Whether the layer adds its result to the layer before's, ahead of the relu. With zero weights it is the identity.
   */
  residual: boolean;
}

export interface ImageEncoder extends ImageShape {
  /** The index of the image's first pixel among the observation's features. */
  start: number;
  layers: ConvLayer[];
}

/**
 * An encoder's shape. Its output is each CNN's last activations as [height, width, channels], then the other features,
 * then the LSTM's output.
 */
export interface Encoder {
  /** The width of the observation's features. */
  features: number;
  images: ImageEncoder[];
  /** The padding of the convolutions. Residual layers always use `same`. */
  padding: 'same' | 'valid';
  /** The LSTM's width, or 0 for none. */
  lstm: number;
}

/** The height and width that are left after an image's layers. */
export function outputSides({ height, width, layers }: ImageEncoder, padding: Encoder['padding']): number[] {
  const shrink = (side: number, { kernel, stride, residual }: ConvLayer): number =>
    Math.ceil((padding === 'same' || residual ? side : side - kernel + 1) / stride);
  return [height, width].map((side) => layers.reduce(shrink, side));
}

export function positionsOf(image: ImageEncoder, padding: Encoder['padding']): number {
  const [height, width] = outputSides(image, padding);
  return height * width;
}

export function lastChannels({ layers }: ImageEncoder): number {
  return layers[layers.length - 1].channels;
}

/** The width of the LSTM's input, which is the encoder's output without the LSTM's own. */
export function encodedSize({ features, images, padding }: Encoder): number {
  return features + sum(images.map((image) => positionsOf(image, padding) * lastChannels(image) - pixelCount(image)));
}

/**
 * The shapes of an encoder's parameters: each convolution's filter, [kernel, kernel, inputs, channels], and bias; then
 * the LSTM's input weights, recurrent weights and bias, with the gates side by side in PyTorch's order: input, forget,
 * cell, output.
 */
export function encoderShapes(encoder: Encoder): number[][] {
  const { images, lstm } = encoder;
  const convolutions = images.flatMap(({ layers, frames, channels: imageChannels }) =>
    layers.flatMap(({ kernel, channels }, i) => [
      [kernel, kernel, layers[i - 1]?.channels ?? frames * imageChannels, channels],
      [channels],
    ]),
  );
  return lstm === 0 ? convolutions : [...convolutions, [encodedSize(encoder), 4 * lstm], [lstm, 4 * lstm], [4 * lstm]];
}

/**
 * Draws an initial weight for a tensor whose last axis is its outputs. A bias starts at zero, and a filter has twice
 * the variance, to make up for the relu.
 */
export function randomTensorWeight(shape: readonly number[], random: Random): number {
  const inputs = tf.util.sizeFromShape(shape.slice(0, -1));
  return shape.length < 2 ? 0 : random.uniform(-1, 1) * Math.sqrt((shape.length > 2 ? 6 : 3) / inputs);
}

/** The forget gate's initial bias. The gate starts open, so that memories last long enough to be learned from. */
export const FORGET_BIAS = 1;

function convolve(image: ImageEncoder, padding: Encoder['padding'], parameters: Tensor[], pixels: Tensor): Tensor {
  const { frames, channels, height, width, channelsLast, layers } = image;
  const [rows, area] = [pixels.shape[0], height * width];
  const planes = channelsLast ? [frames, area, channels] : [frames * channels, area, 1];
  let x = tf.reshape(tf.transpose(tf.reshape(pixels, [rows, ...planes]), [0, 2, 1, 3]), [
    rows,
    height,
    width,
    frames * channels,
  ]);
  for (const [index, { stride, residual }] of layers.entries()) {
    const [filter, bias] = parameters.splice(0, 2);
    const input = (index === 0 ? x : tf.relu(x)) as Parameters<typeof tf.conv2d>[0];
    const product = tf.add(
      tf.conv2d(input, filter as Parameters<typeof tf.conv2d>[1], stride, residual ? 'same' : padding),
      bias,
    );
    x = residual ? tf.add(x, product) : product;
  }
  return tf.reshape(tf.relu(x), [rows, -1]);
}

/** An LSTM's incoming state, [sequences, 2 × width], and the callback that receives its final state. */
export interface Recurrence {
  state: Tensor;
  /**
   * Given when the rows are several steps of each sequence, in time-major order: [rows, 1], 0 where an episode starts.
   */
  keep?: Tensor;
  save?(state: Tensor): void;
}

function runLstm(
  [inputWeights, recurrentWeights, bias]: Tensor[],
  x: Tensor,
  { state, keep, save }: Recurrence,
): Tensor {
  const steps = x.shape[0] / state.shape[0];
  const projectedInputs = tf.split(tf.add(tf.matMul(x, inputWeights), bias), steps);
  const kept = keep && tf.split(keep, steps);
  let [hidden, cell] = tf.split(state, 2, 1);
  const outputs = projectedInputs.map((projected, step) => {
    if (kept) [hidden, cell] = [tf.mul(hidden, kept[step]), tf.mul(cell, kept[step])];
    const [input, forget, candidate, output] = tf.split(tf.add(projected, tf.matMul(hidden, recurrentWeights)), 4, 1);
    cell = tf.add(tf.mul(tf.sigmoid(forget), cell), tf.mul(tf.sigmoid(input), tf.tanh(candidate)));
    hidden = tf.mul(tf.sigmoid(output), tf.tanh(cell));
    return hidden;
  });
  save?.(tf.concat([hidden, cell], 1));
  return tf.concat(outputs);
}

/** The parts of the encoder's output, each [rows, n]. `parameters` have the shapes of `encoderShapes`. */
export function encode(
  encoder: Encoder,
  parameters: readonly Tensor[],
  observation: Tensor,
  recurrence: () => Recurrence,
): Tensor[] {
  const { images, features, padding, lstm } = encoder;
  const rest = [...parameters];
  const columns = (from: number, to: number): Tensor[] =>
    to > from ? [tf.slice(observation, [0, from], [-1, to - from])] : [];
  const ends = images.map((image) => image.start + pixelCount(image));
  const parts = [
    ...images.map((image, i) => convolve(image, padding, rest, columns(image.start, ends[i])[0])),
    ...[0, ...ends].flatMap((from, i) => columns(from, images[i]?.start ?? features)),
  ];
  // The dense layers also get the current features directly, so an LSTM makes a task that needs no memory no harder.
  return lstm === 0 ? parts : [...parts, runLstm(rest, tf.concat(parts, 1), recurrence())];
}
