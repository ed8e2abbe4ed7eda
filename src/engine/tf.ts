// TensorFlow.js's declarations use the global `Long` without referring to it.
/// <reference types="long" preserve="true" />
import { tfjs } from './tfjs.js';

/** The TensorFlow.js core that Finch runs on, with gradients and the JavaScript backend registered. */
export const tf: typeof import('@tensorflow/tfjs-core') = tfjs;

// On first use the JavaScript backend prints a banner recommending libtensorflow, which is slower here than Finch's kernels.
const cpu = tf.engine().registryFactory.cpu;
const makeBackend = cpu.factory;
cpu.factory = () => Object.assign(makeBackend(), { firstUse: false });

export type Tensor = import('@tensorflow/tfjs-core').Tensor;
