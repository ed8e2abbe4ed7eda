// A game's page may import only the spaces, so they check their arguments with `zod/mini`, which bundlers can trim.
import * as z from 'zod/mini';
import { lengthOf } from '../core/arrays.js';
import { isRecord, mustBe, parseOptions } from '../core/parse-options.js';
import { freshSeed, Random } from '../core/random.js';
import { sum } from '../core/statistics.js';
import { show } from '../core/text.js';

/** The set that an environment's observations or actions come from. */
export type Space = Discrete | Box | MultiDiscrete | MultiBinary | Dict | Tuple;

/** A member of some space: a number, a plain or typed array, or a record or list of those. */
export type SpaceValue = number | ArrayLike<number> | ArrayLike<unknown> | object;

const KINDS = ['Discrete', 'Box', 'MultiDiscrete', 'MultiBinary', 'Dict', 'Tuple'];

/** Tests a value's fields and not its class, since a user's module may have loaded its own copy of the package. */
export function isSpace(value: unknown): value is Space {
  return isRecord(value) && KINDS.includes(value.kind as string) && typeof value.sample === 'function';
}

const space = z.custom<Space>(isSpace, mustBe('a space, such as new Discrete(n) or new Box({ low, high, shape })'));
const count = z.int().check(z.minimum(1));

// Flat batches are float32, which holds whole numbers exactly up to here.
const choiceCount = count.check(z.maximum(2 ** 24));

/** The whole numbers from 0 to `n - 1`. */
export class Discrete {
  readonly kind = 'Discrete';
  readonly n: number;
  /** How many numbers one value takes in a flat batch. */
  readonly size: number = 1;

  constructor(n: number) {
    this.n = parseOptions('Discrete', z.object({ n: choiceCount }), { n }).n;
  }

  sample(random = new Random(freshSeed())): number {
    return random.integer(this.n);
  }

  toString(): string {
    return `Discrete(${this.n})`;
  }
}

const bound = z.custom<number | ArrayLike<number>>((value) => {
  const items = Array.isArray(value) || ArrayBuffer.isView(value) ? Array.from(value as ArrayLike<unknown>) : [value];
  return items.length > 0 && items.every((item) => typeof item === 'number' && !Number.isNaN(item));
}, mustBe('a number or a flat array of numbers'));

const boxSchema = z.strictObject({
  low: bound,
  high: bound,
  shape: z.optional(z.readonly(z.array(count))),
  dtype: z._default(z.enum(['float32', 'float64', 'int32', 'uint8']), 'float32'),
});

export interface BoxOptions {
  /** One lower bound for all elements, or one for each. */
  low: number | ArrayLike<number>;
  /** One upper bound for all elements, or one for each. */
  high: number | ArrayLike<number>;
  /** Defaults to the length of `low` or `high`. */
  shape?: readonly number[] | undefined;
  /** Default `float32`. */
  dtype?: 'float32' | 'float64' | 'int32' | 'uint8' | undefined;
}

/** Arrays of numbers, each between its own bounds. Bounds may be infinite. */
export class Box {
  readonly kind = 'Box';
  readonly low: readonly number[];
  readonly high: readonly number[];
  readonly shape: readonly number[];
  readonly dtype: 'float32' | 'float64' | 'int32' | 'uint8';
  /** How many numbers one value takes in a flat batch. */
  readonly size: number;

  constructor(options: BoxOptions) {
    const { low, high, shape, dtype } = parseOptions('Box', boxSchema, options);
    const listed = [low, high].find((side) => typeof side !== 'number');
    const resolved = shape ?? (listed && [listed.length]);
    if (!resolved) throw new TypeError('Box: give a shape, or low and high as arrays');
    this.shape = resolved;
    this.dtype = dtype;
    this.size = lengthOf(resolved);
    if (this.size > 2 ** 24) throw new RangeError(`Box: shape [${resolved}] has more than 2^24 elements`);
    this.low = this.perElement('low', low);
    this.high = this.perElement('high', high);
    const empty = this.low.findIndex(
      (value, i) => value > this.high[i] || value === Infinity || this.high[i] === -Infinity,
    );
    if (empty >= 0) {
      throw new RangeError(
        `Box: nothing lies between low ${this.low[empty]} and high ${this.high[empty]}, at index ${empty}`,
      );
    }
  }

  private perElement(name: string, side: number | ArrayLike<number>): number[] {
    if (typeof side === 'number') return new Array<number>(this.size).fill(side);
    if (side.length === this.size) return Array.from(side);
    throw new RangeError(`Box: ${name} has ${side.length} values, but shape [${this.shape}] needs ${this.size}`);
  }

  /**
   * Draws each element uniformly between finite bounds, and otherwise from a normal or exponential. The result is flat.
   */
  sample(random = new Random(freshSeed())): number[] {
    const isInteger = !this.dtype.startsWith('float');
    return this.low.map((low, i) => {
      const high = this.high[i];
      let value: number;
      if (Number.isFinite(low) && Number.isFinite(high)) value = random.uniform(low, isInteger ? high + 1 : high);
      else if (Number.isFinite(low)) value = low - Math.log(1 - random.uniform());
      else if (Number.isFinite(high)) value = high + Math.log(1 - random.uniform());
      else value = random.normal();
      return isInteger ? Math.floor(value) : value;
    });
  }

  toString(): string {
    const side = (values: readonly number[]): string => {
      const rounded = values.map((value) => Number(value.toPrecision(6)));
      return show(rounded.every((value) => value === rounded[0]) ? rounded[0] : rounded);
    };
    return `Box(${side(this.low)}, ${side(this.high)}, shape [${this.shape.join(', ')}], ${this.dtype})`;
  }
}

/** Several choices at once: element `i` is a whole number below `nvec[i]`. */
export class MultiDiscrete {
  readonly kind = 'MultiDiscrete';
  readonly nvec: readonly number[];
  /** How many numbers one value takes in a flat batch. */
  readonly size: number;

  constructor(nvec: ArrayLike<number>) {
    const given = { nvec: ArrayBuffer.isView(nvec) ? Array.from(nvec) : nvec };
    this.nvec = parseOptions(
      'MultiDiscrete',
      z.object({ nvec: z.array(choiceCount).check(z.minLength(1)) }),
      given,
    ).nvec;
    this.size = this.nvec.length;
  }

  sample(random = new Random(freshSeed())): number[] {
    return this.nvec.map((n) => random.integer(n));
  }

  toString(): string {
    return `MultiDiscrete([${this.nvec.join(', ')}])`;
  }
}

/** `n` binary values, each 0 or 1. */
export class MultiBinary {
  readonly kind = 'MultiBinary';
  readonly n: number;
  /** How many numbers one value takes in a flat batch. */
  readonly size: number;

  constructor(n: number) {
    this.n = parseOptions('MultiBinary', z.object({ n: choiceCount }), { n }).n;
    this.size = n;
  }

  sample(random = new Random(freshSeed())): number[] {
    return Array.from({ length: this.n }, () => random.integer(2));
  }

  toString(): string {
    return `MultiBinary(${this.n})`;
  }
}

/** A record with one value from each named space. In a flat batch they lie in the order of their sorted names. */
export class Dict {
  readonly kind = 'Dict';
  readonly spaces: Readonly<Record<string, Space>>;
  /** How many numbers one value takes in a flat batch. */
  readonly size: number;

  constructor(spaces: Record<string, Space>) {
    const checked = parseOptions('Dict', z.object({ spaces: z.record(z.string(), space) }), { spaces }).spaces;
    const entries = Object.entries(checked).sort(([a], [b]) => (a < b ? -1 : 1));
    if (entries.length === 0) throw new TypeError('Dict: give at least one space');
    this.spaces = Object.fromEntries(entries);
    this.size = sum(entries.map(([, part]) => part.size));
  }

  sample(random = new Random(freshSeed())): Record<string, SpaceValue> {
    return Object.fromEntries(Object.entries(this.spaces).map(([key, part]) => [key, part.sample(random)]));
  }

  toString(): string {
    return `Dict({ ${Object.entries(this.spaces)
      .map(([key, part]) => `${key}: ${part}`)
      .join(', ')} })`;
  }
}

/** A list with one value from each space. */
export class Tuple {
  readonly kind = 'Tuple';
  readonly spaces: readonly Space[];
  /** How many numbers one value takes in a flat batch. */
  readonly size: number;

  constructor(spaces: readonly Space[]) {
    this.spaces = parseOptions('Tuple', z.object({ spaces: z.array(space).check(z.minLength(1)) }), { spaces }).spaces;
    this.size = sum(this.spaces.map((part) => part.size));
  }

  sample(random = new Random(freshSeed())): SpaceValue[] {
    return this.spaces.map((part) => part.sample(random));
  }

  toString(): string {
    return `Tuple([${this.spaces.join(', ')}])`;
  }
}

/** A space that holds no other spaces. */
export type LeafSpace = Exclude<Space, Dict | Tuple>;

/** The leaves of a space, in their order in a flat batch. */
export function leavesOf(parent: Space): LeafSpace[] {
  return parent.kind === 'Dict' || parent.kind === 'Tuple' ? Object.values(parent.spaces).flatMap(leavesOf) : [parent];
}

/**
 * How many entries an action mask has: one per discrete choice or binary value, and none for a Box. For a Discrete
 * space, this is the number of actions. A Dict or Tuple has those of its parts.
 */
export function maskSize(space: Space): number {
  if (space.kind === 'Discrete' || space.kind === 'MultiBinary') return space.n;
  if (space.kind === 'Dict' || space.kind === 'Tuple') return sum(Object.values(space.spaces).map(maskSize));
  return space.kind === 'MultiDiscrete' ? sum(space.nvec) : 0;
}
