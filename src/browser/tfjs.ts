// Takes the place of src/engine/tfjs.ts in a browser, where the gradients can be had without the layers package.
import * as tfjs from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-backend-cpu';
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';

export { tfjs };
