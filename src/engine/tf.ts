import { createRequire } from 'node:module';

// `import` of these large CommonJS bundles scans them for export names, which takes five times as long as `require`.
const require = createRequire(import.meta.url);

/** The TensorFlow.js core that Finch runs on, with gradients and the JavaScript backend registered. */
export const tf: typeof import('@tensorflow/tfjs-core') = require('@tensorflow/tfjs-core');

// In Node, only the layers package registers the gradients.
require('@tensorflow/tfjs-layers');
require('@tensorflow/tfjs-backend-cpu');

// On first use that backend prints a banner recommending libtensorflow, which is slower here than Finch's kernels.
const cpu = tf.engine().registryFactory.cpu;
const makeBackend = cpu.factory;
cpu.factory = () => Object.assign(makeBackend(), { firstUse: false });

export type Tensor = import('@tensorflow/tfjs-core').Tensor;
