import { Box, Discrete } from 'finch-rl';

/** Lasts three steps, and reuses its `info`. Only the last step's `fuel` is 7. */
export default class Lander {
  observationSpace = new Box({ low: 0, high: 1, shape: [1] });
  actionSpace = new Discrete(2);
  info = {};

  constructor({ gravity = 1, extra = {}, hasChangingNames = false } = {}) {
    Object.assign(this, { gravity, extra, hasChangingNames });
  }

  reset({ seed = 0 } = {}) {
    Object.assign(this, { seed, time: 0 });
    return { observation: [0], info: Object.assign(this.info, { fuel: 10 }) };
  }

  step(action) {
    const terminated = ++this.time === 3;
    const landed = this.seed % 2 === 0;
    Object.assign(this.info, { fuel: 10 - this.time, landed, ...this.extra });
    const info = this.hasChangingNames ? { [`seed${this.seed}`]: 1 } : this.info;
    const reward = terminated ? Number(landed) + (action * 10) / this.gravity : 0;
    return { observation: [this.time / 3], reward, terminated, truncated: false, info };
  }
}
