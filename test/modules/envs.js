// Environments for tests, in a module so that worker threads can load them.
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { Box, Discrete, Random } from 'finch-rl';

/** Earns 1 for naming the sign of a random number, for `length` steps. It has no getState. */
export default class Signs {
  observationSpace = new Box({ low: -1, high: 1, shape: [1] });
  actionSpace = new Discrete(2);
  observation = [0];

  constructor(options = {}) {
    this.options = { length: 10, ...options };
  }

  reset({ seed } = {}) {
    this.random = new Random(seed ?? 0);
    this.time = 0;
    this.observation[0] = this.random.uniform(-1, 1);
    return { observation: this.observation };
  }

  step(action) {
    const reward = Number(action === Number(this.observation[0] > 0));
    this.observation[0] = this.random.uniform(-1, 1);
    const terminated = ++this.time === this.options.length;
    return { observation: this.observation, reward, terminated, truncated: false, info: { won: reward === 1 } };
  }

  close() {
    if (this.options.log) appendFileSync(this.options.log, 'closed\n');
  }
}

/** The same episodes, answered late and in an order that differs from run to run. */
export class AsyncSigns extends Signs {
  async reset(options) {
    await null;
    return super.reset(options);
  }

  async step(action) {
    if (Math.random() < 0.01) await setTimeout(1);
    return super.step(action);
  }
}

/** Misbehaves on the `at`-th step that one copy takes. With `once`, only until that file exists. */
export class Faulty extends Signs {
  taken = 0;

  step(action) {
    const result = super.step(action);
    const { at, fault, once } = this.options;
    if (++this.taken !== at || (once && existsSync(once))) return result;
    if (once) writeFileSync(once, '');
    if (fault === 'exit') process.exit(3);
    if (fault === 'hang') return new Promise(() => {});
    while (fault === 'spin') this.taken++;
    if (fault === 'nan') return { ...result, reward: Number.NaN };
    throw new RangeError('the simulator broke');
  }
}

/** Its reward is the age of the episode, which never ends. */
export class Ageing {
  observationSpace = new Box({ low: 0, high: Infinity, shape: [1] });
  actionSpace = new Discrete(2);

  reset() {
    this.age = 0;
    return { observation: [0] };
  }

  step() {
    return { observation: [++this.age], reward: 1, terminated: false, truncated: false };
  }
}

export class StatefulAgeing extends Ageing {
  getState() {
    return new Map([['age', BigInt(this.age)]]);
  }

  setState(state) {
    this.age = Number(state.get('age'));
  }
}

/** Has observations of 64 numbers, so that a full buffer outweighs the rest of the process. */
export class Wide extends Signs {
  observationSpace = new Box({ low: -1, high: 1, shape: [64] });
  observation = new Array(64).fill(0.5);
}
