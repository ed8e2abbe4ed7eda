// Takes the place of src/engine/tfjs.ts in Node's bundle, and loads TensorFlow.js sooner than `import` does.
import { createRequire } from 'node:module';

// `import` of these large CommonJS bundles scans them for export names, which takes five times as long as `require`.
const require = createRequire(import.meta.url);

export const tfjs: typeof import('@tensorflow/tfjs-core') = require('@tensorflow/tfjs-core');

require('@tensorflow/tfjs-backend-cpu');

function registerGradients(): void {
  const registry: Map<string, unknown> = Reflect.get(globalThis, '_tfGlobals').get('gradRegistry');
  const registeredByUser = [...registry];
  // scripts/bundle.mjs writes this file. It would overwrite the gradients that the user has registered by now.
  require('../../../gradients.cjs');
  for (const [kernel, gradient] of registeredByUser) registry.set(kernel, gradient);
}

// A thread that only coordinates or acts never takes a gradient.
const engine = tfjs.engine() as unknown as { startTape(): void };
const { startTape } = engine;
engine.startTape = () => {
  registerGradients();
  engine.startTape = startTape;
  engine.startTape();
};
