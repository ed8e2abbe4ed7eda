import { appendFileSync } from 'node:fs';
import { Box, Discrete, Random } from 'finch-rl';

const never = new Int32Array(new SharedArrayBuffer(4));

/**
 * Random observations in episodes of 50 steps. Given `holdMs`, each episode of its own holds its thread for that long
 * without using a core, and the time that it really took is appended to `log`.
 */
export default class Held {
  readonly observationSpace;
  readonly actionSpace = new Discrete(2);
  private random = new Random(0);
  private time = 0;

  constructor(private readonly options: { size: number; holdMs?: number; log?: string }) {
    this.observationSpace = new Box({ low: 0, high: 1, shape: [options.size] });
  }

  reset({ seed }: { seed?: number } = {}) {
    this.random = new Random(seed ?? 0);
    this.time = 0;
    return { observation: this.observe() };
  }

  step(action: number) {
    const { holdMs, log } = this.options;
    if (this.time === 0 && holdMs && log) {
      const started = performance.now();
      Atomics.wait(never, 0, 0, holdMs);
      appendFileSync(log, `${performance.now() - started}\n`);
    }
    return { observation: this.observe(), reward: action, terminated: ++this.time === 50, truncated: false };
  }

  private observe(): Float32Array {
    return Float32Array.from({ length: this.options.size }, () => this.random.uniform());
  }
}
