import { seedrandom } from './packages.js';

/** A position in a random stream, as plain data. */
export interface RandomState {
  c: number;
  s0: number;
  s1: number;
  s2: number;
}

/**
 * A seeded stream of random numbers: seedrandom's Alea. The library turns a seed into a state. The step is repeated
 * here, since each of the library's streams is a closure of its own, which V8 can't inline into a shared loop.
 */
export class Random {
  /** Alea's s0, s1, s2 and c. */
  private readonly state = new Float64Array(4);

  /** Starts the stream of a seed, or continues one from its `getState()`. */
  constructor(seed: number | string | RandomState) {
    const { s0, s1, s2, c } = typeof seed === 'object' ? seed : seedrandom.alea(String(seed), { state: true }).state();
    const { state } = this;
    state[0] = s0;
    state[1] = s1;
    state[2] = s2;
    state[3] = c;
  }

  private next(): number {
    const { state } = this;
    const product = 2091639 * state[0] + state[3] * 2 ** -32;
    const carry = Math.trunc(product);
    state[0] = state[1];
    state[1] = state[2];
    state[2] = product - carry;
    state[3] = carry;
    return product - carry;
  }

  /** Uniform in [low, high). */
  uniform(low = 0, high = 1): number {
    return low + (high - low) * this.next();
  }

  /** A whole number from 0 to `count - 1`. */
  integer(count: number): number {
    return Math.floor(this.next() * count);
  }

  /** Standard normal, by the Box-Muller transform. */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
  }

  /** One of the items, each as likely as the others. */
  pick<T>(items: readonly T[]): T {
    return items[this.integer(items.length)];
  }

  /** Shuffles the items in place, by the Fisher-Yates algorithm. */
  shuffle<T>(items: { length: number; [index: number]: T }): void {
    for (let i = items.length - 1; i > 0; i--) {
      const j = this.integer(i + 1);
      const item = items[i];
      items[i] = items[j];
      items[j] = item;
    }
  }

  getState(): RandomState {
    const [s0, s1, s2, c] = this.state;
    return { c, s0, s1, s2 };
  }
}

/** The upper bound of seeds, exclusive, so that they fit any generator that takes a signed 32-bit integer. */
export const SEED_LIMIT = 2 ** 31;

/** The stream named by a seed and some labels. Different labels give unrelated streams. */
export function stream(seed: number, ...labels: (string | number)[]): Random {
  return new Random(`${seed}/${labels.join('/')}`);
}

/** A seed from the operating system, for callers who gave none. */
export function freshSeed(): number {
  return crypto.getRandomValues(new Uint32Array(1))[0] % SEED_LIMIT;
}
