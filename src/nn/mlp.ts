import type { Random } from '../core/random.js';
import { type Tensor, tf } from '../engine/index.js';
import { type Encoder, encodedSize, encoderShapes, FORGET_BIAS, randomTensorWeight } from './encoder.js';

const ACTIVATIONS = {
  tanh: (x: Tensor): Tensor => tf.tanh(x),
  relu: (x: Tensor): Tensor => tf.relu(x),
  elu: (x: Tensor): Tensor => tf.elu(x),
  silu: (x: Tensor): Tensor => tf.mul(x, tf.sigmoid(x)),
  gelu: (x: Tensor): Tensor => tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1)),
  leakyRelu: (x: Tensor): Tensor => tf.leakyRelu(x, 0.01),
  sigmoid: (x: Tensor): Tensor => tf.sigmoid(x),
};

export type Activation = keyof typeof ACTIVATIONS;
export const ACTIVATION_NAMES = Object.keys(ACTIVATIONS) as Activation[];

export interface HiddenLayer {
  width: number;
  /**
   * Whether the layer adds its result to the layer before's, ahead of the activation. With zero weights it is the
   * identity.
   */
  residual: boolean;
}

/** The shape of one network. */
export interface Architecture {
  kind: 'mlp';
  /** The input width of the first dense layer, which follows the encoder if there is one. */
  inputs: number;
  hidden: HiddenLayer[];
  /** The output width. Zero for a network that has only free parameters. */
  outputs: number;
  activation: Activation;
  layerNorm: boolean;
  /** Whether each weight after the first layer has a learned noise scale (Fortunato et al., 2018). */
  noisy: boolean;
  /** How many trainable numbers belong to no layer, such as a policy's log standard deviations. */
  free: number;
  encoder?: Encoder;
  /** The shapes of a user's own network, which takes the place of all layers. */
  custom?: Record<string, number[]>;
}

/** Where one layer lies in a network's flat parameters. The weights are row-major, one row per input. */
export interface Layer {
  inputs: number;
  outputs: number;
  residual: boolean;
  weight: number;
  bias: number;
  /** The offset of the gain of the LayerNorm on this layer's input. The shift follows the gain. */
  norm: number | undefined;
  /** The offset of the noise scales: the weights', then the bias's. */
  sigma: number | undefined;
}

/** Where everything lies in a network's flat parameters. */
export interface ParameterOffsets {
  /** The hidden layers, then the output layer. */
  layers: Layer[];
  /** The tensors of the encoder or of a custom network, which follow the layers. */
  tensors: { offset: number; shape: number[]; size: number }[];
  free: number;
  size: number;
}

export function offsetsOf(architecture: Architecture): ParameterOffsets {
  const { hidden, outputs, layerNorm, noisy, encoder, custom } = architecture;
  const layers: Layer[] = [];
  let inputs = architecture.inputs;
  let offset = 0;
  for (const { width, residual } of outputs === 0 || custom ? [] : [...hidden, { width: outputs, residual: false }]) {
    const normalized = layerNorm && layers.length > 0;
    const bias = offset + inputs * width;
    const end = bias + width + (normalized ? 2 * inputs : 0);
    const sigma = noisy && (layers.length > 0 || hidden.length === 0) ? end : undefined;
    layers.push({
      inputs,
      outputs: width,
      residual,
      weight: offset,
      bias,
      norm: normalized ? bias + width : undefined,
      sigma,
    });
    offset = sigma === undefined ? end : end + (inputs + 1) * width;
    inputs = width;
  }
  const tensors = (encoder ? encoderShapes(encoder) : Object.values(custom ?? {})).map((shape) => {
    const size = tf.util.sizeFromShape(shape);
    offset += size;
    return { offset: offset - size, shape, size };
  });
  return { layers, tensors, free: offset, size: offset + architecture.free };
}

/** The width of what a network is called with: the observation's features, and any inputs after them. */
export function inputWidth({ inputs, encoder }: Architecture): number {
  return encoder ? inputs - encodedSize(encoder) - encoder.lstm + encoder.features : inputs;
}

/** Cuts flat parameters into the tensors that `forward` takes. Under `jit` these are views, not copies. */
export function splitParameters(architecture: Architecture, flat: Tensor): Tensor[] {
  const { layers, tensors, free } = offsetsOf(architecture);
  const cut = (offset: number, ...shape: number[]): Tensor =>
    tf.reshape(tf.slice(flat, [offset], [tf.util.sizeFromShape(shape)]), shape);
  const parts = layers.flatMap(({ inputs, outputs, weight, bias, norm, sigma }) => [
    cut(weight, inputs, outputs),
    cut(bias, outputs),
    ...(norm === undefined ? [] : [cut(norm, inputs), cut(norm + inputs, inputs)]),
    ...(sigma === undefined ? [] : [cut(sigma, inputs, outputs), cut(sigma + inputs * outputs, outputs)]),
  ]);
  for (const { offset, shape } of tensors) parts.push(cut(offset, ...shape));
  return architecture.free > 0 ? [...parts, cut(free, architecture.free)] : parts;
}

function normalize(x: Tensor, gain: Tensor, shift: Tensor): Tensor {
  const centered = tf.sub(x, tf.mean(x, 1, true));
  const scale = tf.rsqrt(tf.add(tf.mean(tf.square(centered), 1, true), 1e-5));
  return tf.add(tf.mul(tf.mul(centered, scale), gain), shift);
}

/** Maps [rows, inputs] to [rows, outputs]. Noisy layers draw from `normal`, and without it use their mean weights. */
export function forward(
  architecture: Architecture,
  parameters: readonly Tensor[],
  input: Tensor,
  normal?: (shape: number[]) => Tensor,
): Tensor {
  const activate = ACTIVATIONS[architecture.activation];
  let next = 0;
  let x = input;
  for (const [index, layer] of offsetsOf(architecture).layers.entries()) {
    let weight = parameters[next++];
    let bias = parameters[next++];
    const normalized = layer.norm === undefined ? x : normalize(x, parameters[next++], parameters[next++]);
    const scales = layer.sigma === undefined ? undefined : [parameters[next++], parameters[next++]];
    if (scales && normal) {
      // The noise is factorised: one draw for each input and each output, rather than one for each weight.
      const [rows, columns] = [normal([layer.inputs, 1]), normal([layer.outputs])].map((z) =>
        tf.mul(tf.sign(z), tf.sqrt(tf.abs(z))),
      );
      weight = tf.add(weight, tf.mul(scales[0], tf.mul(rows, columns)));
      bias = tf.add(bias, tf.mul(scales[1], columns));
    }
    const product = tf.add(tf.matMul(index === 0 ? x : activate(normalized), weight), bias);
    x = layer.residual ? tf.add(x, product) : product;
  }
  return x;
}

/** Draws an initial weight with variance 1 / inputs, which keeps the scale of a signal from layer to layer. */
export function randomWeight(inputs: number, random: Random): number {
  return random.uniform(-1, 1) * Math.sqrt(3 / inputs);
}

export function initialWeights(
  architecture: Architecture,
  { outputGain, free, noise }: { outputGain: number; free: readonly number[]; noise: number },
  random: Random,
): Float32Array {
  const offsets = offsetsOf(architecture);
  const weights = new Float32Array(offsets.size);
  for (const layer of offsets.layers) {
    const isOutput = layer === offsets.layers.at(-1);
    for (let i = layer.weight; i < layer.bias; i++)
      weights[i] = randomWeight(layer.inputs, random) * (isOutput ? outputGain : 1);
    // Hidden biases are random, since with few inputs and zero biases every unit would switch at the origin.
    for (let i = 0; i < layer.outputs && !isOutput; i++)
      weights[layer.bias + i] = random.uniform(-1, 1) / Math.sqrt(layer.inputs);
    if (layer.norm !== undefined) weights.fill(1, layer.norm, layer.norm + layer.inputs);
    if (layer.sigma !== undefined)
      weights.fill(noise / Math.sqrt(layer.inputs), layer.sigma, layer.sigma + (layer.inputs + 1) * layer.outputs);
  }
  for (const { offset, shape, size } of architecture.encoder ? offsets.tensors : [])
    for (let i = 0; i < size; i++) weights[offset + i] = randomTensorWeight(shape, random);
  const lstm = architecture.encoder?.lstm ?? 0;
  weights.fill(FORGET_BIAS, offsets.free - 3 * lstm, offsets.free - 2 * lstm);
  weights.set(free, offsets.free);
  return weights;
}
