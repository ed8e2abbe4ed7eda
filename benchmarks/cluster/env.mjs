// JavaScript, so that 64 threads need not each start a TypeScript loader.
import { Box, Discrete, Random } from 'finch-rl';

export const EPISODE = 50;

/** Episodes of eight random numbers a step. */
export default class Paced {
  observationSpace = new Box({ low: 0, high: 1, shape: [8] });
  actionSpace = new Discrete(2);
  random = new Random(0);
  time = 0;

  /** Each episode takes `milliseconds`: on a core, or with `sleep` off it, as if the thread were on another machine. */
  constructor({ milliseconds = 0, sleep = false } = {}) {
    this.milliseconds = milliseconds;
    this.never = sleep ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
  }

  reset({ seed = 0 } = {}) {
    this.random = new Random(seed);
    this.time = 0;
    return { observation: this.observe() };
  }

  step() {
    const end = performance.now() + (this.time === 0 ? this.milliseconds : 0);
    while (performance.now() < end) if (this.never) Atomics.wait(this.never, 0, 0, end - performance.now());
    return { observation: this.observe(), reward: 0, terminated: ++this.time === EPISODE, truncated: false };
  }

  observe() {
    return Float32Array.from({ length: 8 }, () => this.random.uniform());
  }
}
