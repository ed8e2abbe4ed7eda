// Loads TensorFlow.js. For Node, scripts/bundle.mjs puts src/node/packages/tfjs.ts in this file's place. For a
// browser, scripts/bundle-browser.mjs puts src/browser/tfjs.ts there.
import * as tfjs from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-backend-cpu';
// The layers package registers the gradients. The core's own module for that can be loaded only by a bundler.
import '@tensorflow/tfjs-layers';

export { tfjs };
