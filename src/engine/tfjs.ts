// Loads TensorFlow.js. For Node, scripts/bundle.mjs puts src/node/packages/tfjs.ts in this file's place.
import * as tfjs from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-backend-cpu';
// Only a bundler can load this module, which registers the gradients.
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';

export { tfjs };
