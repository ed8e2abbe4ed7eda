// CartPole that ends its worker thread, in the middle of a job, when the soak asks for a kill.
import { renameSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { CartPole } from '#envs/classic/cartpole.js';

const LOOK_EVERY = 2000;
let steps = 0;

export default class MortalCartPole extends CartPole {
  /** @param {{ order?: string }} options `order` is the path at which a file appears for each kill. */
  constructor({ order } = {}) {
    super();
    this.order = order;
  }

  /**
   * @override
   * @param {number} action
   */
  step(action) {
    if (this.order && !isMainThread && ++steps % LOOK_EVERY === 0 && claim(this.order)) process.exit(1);
    return super.step(action);
  }
}

/**
 * Of several workers, only one can rename the file.
 * @param {string} order
 */
function claim(order) {
  try {
    renameSync(order, `${order}.taken`);
    return true;
  } catch {
    return false;
  }
}
