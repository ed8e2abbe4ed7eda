// A CartPole that ends its worker thread, in the middle of a job, when the soak test asks for a kill.
import { renameSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { CartPole } from '#envs/classic/cartpole.js';

const CHECK_EVERY = 2000;
let steps = 0;

export default class KillableCartPole extends CartPole {
  /** @param {{ killFile?: string }} options A file at the path `killFile` asks for one kill. */
  constructor({ killFile } = {}) {
    super();
    this.killFile = killFile;
  }

  /**
   * @override
   * @param {number} action
   */
  step(action) {
    if (this.killFile && !isMainThread && ++steps % CHECK_EVERY === 0 && claim(this.killFile)) process.exit(1);
    return super.step(action);
  }
}

/**
 * Claims a kill by renaming its file, which only one of several workers can do.
 * @param {string} killFile
 */
function claim(killFile) {
  try {
    renameSync(killFile, `${killFile}.taken`);
    return true;
  } catch {
    return false;
  }
}
