import { count, z } from '../core/options.js';
import type { Random } from '../core/random.js';
import type { Tensor } from '../engine/index.js';
import type { Space } from '../env/spaces.js';
import { type CnnOptions, type CnnSettings, cnnSchema, encoderFor } from './cnn-options.js';
import { type CustomNetwork, initializeCustom } from './custom.js';
import { encodedSize } from './encoder.js';
import { featureCount } from './features.js';
import { ACTIVATION_NAMES, type Activation, type Architecture, initialWeights } from './mlp.js';

/** What an algorithm asks of a network. The hidden layers come from the `net` option, and then evolve. */
export interface NetworkSpec {
  /** The number of outputs per row. Zero, the default, makes a network that has only free parameters. */
  outputs?: number;
  /** How many inputs follow the observation, such as a critic's action. Default 0. */
  extraInputs?: number;
  /** Scales the initial weights of the output layer. Default 1. */
  outputGain?: number;
  /** The starting values of trainable numbers that don't depend on the input. */
  free?: readonly number[];
  /** Whether to keep a target network: a second copy of the weights that follows the first slowly. */
  target?: boolean;
  /** NoisyNet's σ₀. Above 0, layers after the first are noisy, with an initial noise scale of σ₀ / √inputs. */
  noise?: number;
  /** In a multi-agent algorithm: the agents whose observations the network is given, in order. */
  observes?: readonly string[];
}

/** @internal */
export const networkSpecSchema = z.strictObject({
  outputs: z.int().min(0).default(0),
  extraInputs: z.int().min(0).default(0),
  outputGain: z.number().default(1),
  free: z.array(z.number()).default([]),
  target: z.boolean().default(false),
  noise: z.number().min(0).default(0),
  observes: z.array(z.string()).readonly().default([]),
});

/** A network inside an algorithm's functions. Inputs are [rows, n] and are joined side by side. */
export interface Network {
  (...inputs: Tensor[]): Tensor;
  /** The free parameters, as a vector. */
  readonly free: Tensor;
}

/** A network and its optimiser, as plain data. `weights`, `m`, `v` and `target` all have the same order. */
export interface NetworkState {
  architecture: Architecture;
  weights: Float32Array;
  /** Adam's first and second moments, and how many steps it has taken. */
  m: Float32Array;
  v: Float32Array;
  updates: number;
  target?: Float32Array;
}

const MAX_WIDTH = 8192;
const MAX_LAYERS = 32;

/** @internal */
export const netSchema = z.strictObject({
  hidden: z.array(count.max(MAX_WIDTH)).max(MAX_LAYERS).readonly().optional(),
  activation: z.enum(ACTIVATION_NAMES).optional(),
  layerNorm: z.boolean().optional(),
  minWidth: count.optional(),
  maxWidth: count.max(MAX_WIDTH).optional(),
  minLayers: count.optional(),
  maxLayers: count.max(MAX_LAYERS).optional(),
  cnn: z.preprocess((value: CnnOptions | false) => (value === false ? null : value), cnnSchema.nullable()).optional(),
  lstm: count.max(MAX_WIDTH).optional(),
});

/** The starting shape of a member's networks, and the limits within which architecture mutations keep it. */
export interface NetOptions {
  /** The width of each hidden layer. */
  hidden?: readonly number[] | undefined;
  activation?: Activation | undefined;
  /** Whether each hidden layer is normalised before its activation. */
  layerNorm?: boolean | undefined;
  minWidth?: number | undefined;
  maxWidth?: number | undefined;
  minLayers?: number | undefined;
  maxLayers?: number | undefined;
  /** The CNN for images. `false` flattens them instead. */
  cnn?: CnnOptions | false | undefined;
  /** The width of a recurrent network's LSTM. Default 64. */
  lstm?: number | undefined;
}

/** `NetOptions` with the defaults filled in, as a member stores them. */
export interface NetSettings {
  hidden: readonly number[];
  activation: Activation;
  layerNorm: boolean;
  minWidth: number;
  maxWidth: number;
  minLayers: number;
  maxLayers: number;
  /** The CNN's settings. Undefined if images are flattened. */
  cnn?: CnnSettings;
  lstm?: number;
  /** Whether images have their channels last. If the user has not said, it is guessed from each image's shape. */
  swapChannels?: boolean;
  /** Whether observations are frame stacks. */
  stacked?: boolean;
}

const DEFAULT_LSTM = 64;

/** @internal Merges `options` over an algorithm's defaults. Limits that were not given widen to admit the starting shape. */
export function resolveNet(
  options: z.output<typeof netSchema>,
  defaults: z.output<typeof netSchema> = {},
): NetSettings {
  const hidden = options.hidden ?? defaults.hidden ?? [64, 64];
  const [cnn = cnnSchema.parse({})] = [options.cnn, defaults.cnn].filter((given) => given !== undefined);
  const net = {
    cnn: cnn ?? undefined,
    lstm: options.lstm ?? defaults.lstm,
    hidden: [...hidden],
    activation: options.activation ?? defaults.activation ?? 'tanh',
    layerNorm: options.layerNorm ?? defaults.layerNorm ?? false,
    minWidth: options.minWidth ?? Math.min(defaults.minWidth ?? 16, ...hidden),
    maxWidth: options.maxWidth ?? Math.max(defaults.maxWidth ?? 256, ...hidden),
    minLayers: options.minLayers ?? Math.min(defaults.minLayers ?? 1, hidden.length),
    maxLayers: options.maxLayers ?? Math.max(defaults.maxLayers ?? 4, hidden.length),
  };
  if (hidden.some((width) => width < net.minWidth || width > net.maxWidth)) {
    throw new RangeError(
      `net.hidden [${hidden}] must have widths from minWidth ${net.minWidth} to maxWidth ${net.maxWidth}`,
    );
  }
  if (hidden.length < net.minLayers || hidden.length > net.maxLayers) {
    throw new RangeError(
      `net.hidden [${hidden}] must have from minLayers ${net.minLayers} to maxLayers ${net.maxLayers} layers`,
    );
  }
  return net;
}

/** What `createNetwork` is asked to build. */
interface NetworkRequest {
  name: string;
  spec: Required<NetworkSpec>;
  /** The space of the observations that the network is given. */
  space: Space;
  recurrent: boolean;
  custom: CustomNetwork | undefined;
}

export function createNetwork(
  { name, spec, space, recurrent, custom }: NetworkRequest,
  net: NetSettings,
  random: Random,
): NetworkState {
  const { outputs } = spec;
  const inputs = featureCount(space) + spec.extraInputs;
  const customParameters =
    custom && outputs > 0
      ? initializeCustom(custom, { name, inputs, outputs, observationSpace: space, random })
      : undefined;
  const hasLayers = outputs > 0 && !customParameters;
  const encoder = hasLayers ? encoderFor(space, net, recurrent ? (net.lstm ?? DEFAULT_LSTM) : 0) : undefined;
  const architecture: Architecture = {
    kind: 'mlp',
    inputs: encoder ? encodedSize(encoder) + encoder.lstm + spec.extraInputs : inputs,
    hidden: hasLayers ? net.hidden.map((width) => ({ width, residual: false })) : [],
    outputs,
    activation: net.activation,
    layerNorm: net.layerNorm,
    noisy: spec.noise > 0,
    free: spec.free.length,
    ...(encoder && { encoder }),
    ...(customParameters && { custom: customParameters.shapes }),
  };
  const weights = initialWeights(architecture, spec, random);
  if (customParameters) weights.set(customParameters.values);
  const state = {
    architecture,
    weights,
    m: new Float32Array(weights.length),
    v: new Float32Array(weights.length),
    updates: 0,
  };
  return spec.target ? { ...state, target: weights.slice() } : state;
}
