// What comes before a network's dense layers: a CNN for each image in the observation, and then an LSTM.
import type { Random } from '../core/random.js';
import { sum } from '../core/statistics.js';
import { type Tensor, tf } from '../engine/index.js';
import { type ImageShape, pixelCount } from './images.js';

export interface ConvLayer {
  channels: number;
  kernel: number;
  stride: number;
  /** Adds its result to the layer before, before the relu. With zero weights it changes nothing. */
  residual: boolean;
}

export interface ImageEncoder extends ImageShape {
  /** Where the image lies among the observation's features. */
  start: number;
  layers: ConvLayer[];
}

/** It gives each CNN's last activations as [height, width, channels], the other features, and the LSTM's output. */
export interface Encoder {
  /** The width of the observation's features. */
  features: number;
  images: ImageEncoder[];
  /** Residual layers always have `same`. */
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

/** The width of what the LSTM is given: all of the encoder's output but its own. */
export function encodedSize({ features, images, padding }: Encoder): number {
  return features + sum(images.map((image) => positionsOf(image, padding) * lastChannels(image) - pixelCount(image)));
}

/**
 * Each convolution's filter, [kernel, kernel, inputs, channels], and bias. Then the LSTM's input weights, recurrent
 * weights and bias, with the gates side by side in PyTorch's order: input, forget, cell, output.
 */
export function encoderShapes(encoder: Encoder): number[][] {
  const { images, lstm } = encoder;
  const convolutions = images.flatMap(({ layers, frames, channels: colours }) =>
    layers.flatMap(({ kernel, channels }, i) => [
      [kernel, kernel, layers[i - 1]?.channels ?? frames * colours, channels],
      [channels],
    ]),
  );
  return lstm === 0 ? convolutions : [...convolutions, [encodedSize(encoder), 4 * lstm], [lstm, 4 * lstm], [4 * lstm]];
}

/** A fresh weight of a tensor whose last axis is its outputs. A filter's are larger, to make up for the relu. */
export function freshWeight(shape: readonly number[], random: Random): number {
  const inputs = tf.util.sizeFromShape(shape.slice(0, -1));
  return shape.length < 2 ? 0 : random.uniform(-1, 1) * Math.sqrt((shape.length > 2 ? 6 : 3) / inputs);
}

/** A forget gate starts open, so that memories last long enough to be learned from. */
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

/** Where an LSTM's state, [sequences, 2 × width], comes from and goes to. */
export interface Recurrence {
  state: Tensor;
  /** For rows that are `steps` steps of several sequences, step by step: [rows, 1], and 0 where an episode starts. */
  keep?: Tensor;
  save?(state: Tensor): void;
}

function remember(
  [inputWeights, recurrentWeights, bias]: Tensor[],
  x: Tensor,
  { state, keep, save }: Recurrence,
): Tensor {
  const steps = x.shape[0] / state.shape[0];
  const driven = tf.split(tf.add(tf.matMul(x, inputWeights), bias), steps);
  const kept = keep && tf.split(keep, steps);
  let [hidden, cell] = tf.split(state, 2, 1);
  const outputs = driven.map((drive, step) => {
    if (kept) [hidden, cell] = [tf.mul(hidden, kept[step]), tf.mul(cell, kept[step])];
    const [input, forget, candidate, output] = tf.split(tf.add(drive, tf.matMul(hidden, recurrentWeights)), 4, 1);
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
  // The dense layers also see the present directly, so a task that needs no memory is no harder with it.
  return lstm === 0 ? parts : [...parts, remember(rest, tf.concat(parts, 1), recurrence())];
}
