// TensorFlow.js's declarations use the global `Long` without referring to it.
/// <reference types="long" preserve="true" />
import { createRequire } from 'node:module';

// `import` of these large CommonJS bundles scans them for export names, which takes five times as long as `require`.
const require = createRequire(import.meta.url);

/** The TensorFlow.js core that Finch runs on, with gradients and the JavaScript backend registered. */
export const tf: typeof import('@tensorflow/tfjs-core') = require('@tensorflow/tfjs-core');

require('@tensorflow/tfjs-backend-cpu');

function registerGradients(): void {
  const registry: Map<string, unknown> = Reflect.get(globalThis, '_tfGlobals').get('gradRegistry');
  const theUsers = [...registry];
  // In Node, only the layers package registers them. It would overwrite those that the user has registered by now.
  require('@tensorflow/tfjs-layers');
  for (const [kernel, gradient] of theUsers) registry.set(kernel, gradient);
}

// That package is as large as the core, and a thread that only coordinates or acts never takes a gradient.
const engine = tf.engine() as unknown as { startTape(): void };
const { startTape } = engine;
engine.startTape = () => {
  registerGradients();
  engine.startTape = startTape;
  engine.startTape();
};

// On first use that backend prints a banner recommending libtensorflow, which is slower here than Finch's kernels.
const cpu = tf.engine().registryFactory.cpu;
const makeBackend = cpu.factory;
cpu.factory = () => Object.assign(makeBackend(), { firstUse: false });

export type Tensor = import('@tensorflow/tfjs-core').Tensor;
