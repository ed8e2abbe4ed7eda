// This file is JavaScript so that 64 threads need not each start a TypeScript loader.
import { Box, Discrete, Random } from 'finch-rl';

export const EPISODE_STEPS = 50;

/** An environment whose episodes take a fixed time. Each observation is eight random numbers. */
export default class FixedDurationEnv {
  observationSpace = new Box({ low: 0, high: 1, shape: [8] });
  actionSpace = new Discrete(2);
  random = new Random(0);
  time = 0;

  /**
   * Each episode takes `milliseconds`. The thread spins for that time, or with `sleep` leaves the core free, as if it
   * were on another machine.
   */
  constructor({ milliseconds = 0, sleep = false } = {}) {
    this.milliseconds = milliseconds;
    this.sleepCell = sleep ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
  }

  reset({ seed = 0 } = {}) {
    this.random = new Random(seed);
    this.time = 0;
    return { observation: this.observe() };
  }

  step() {
    const end = performance.now() + (this.time === 0 ? this.milliseconds : 0);
    while (performance.now() < end) if (this.sleepCell) Atomics.wait(this.sleepCell, 0, 0, end - performance.now());
    return { observation: this.observe(), reward: 0, terminated: ++this.time === EPISODE_STEPS, truncated: false };
  }

  observe() {
    return Float32Array.from({ length: 8 }, () => this.random.uniform());
  }
}
