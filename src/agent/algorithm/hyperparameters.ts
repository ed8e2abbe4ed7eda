import { matching, parseOptions, z } from '../../core/options.js';
import type { Random } from '../../core/random.js';
import type { Tensor } from '../../engine/index.js';

/** The range in which evolution tunes a hyperparameter. */
export interface SearchRange {
  min: number;
  max: number;
  /** The factor by which a mutation lowers the value. Default 0.8. */
  shrinkFactor?: number;
  /** The factor by which a mutation raises the value. Default 1.2. */
  growFactor?: number;
  /** Where the range was given as a list: the only values that it has, in rising order. */
  choices?: readonly number[];
}

export interface NumberHyperparameter {
  default: number;
  description: string;
  /** The limits of the valid values. `Infinity` itself is valid only if `max` is `Infinity`. */
  min?: number;
  max?: number;
  integer?: boolean;
  /** How values are sampled and mutated: evenly, evenly in the logarithm, or on 1 − value. Default `linear`. */
  scale?: 'linear' | 'log' | 'discount';
  /** The default search range. Without one, the hyperparameter is searched only if the user gives a range. */
  search?: SearchRange;
  /**
   * Makes the value a plain number in `act` and the losses, so that it can decide shapes. It then can't be searched.
   */
  static?: boolean;
}

/** One entry of an algorithm's hyperparameter schema. */
export type Hyperparameter =
  | NumberHyperparameter
  | { default: boolean; description: string }
  | { default: string; description: string; choices: readonly string[] };

/**
 * An algorithm's hyperparameters by name, each with its default, description and limits. To declare one apart from
 * `defineAlgorithm`, write `{ … } as const satisfies HyperparameterSchema`, which keeps the type of each entry.
 */
export type HyperparameterSchema = Readonly<Record<string, Hyperparameter>>;

/** The values of hyperparameters, by name. */
export type Hyperparameters = Record<string, number | boolean | string>;

type ValueOf<H> = H extends { choices: readonly (infer Choice)[] }
  ? Choice
  : H extends { default: boolean }
    ? boolean
    : number;

/**
 * The plain values of a schema's hyperparameters: the `hp` of untraced functions, such as `networks` and `diagnose`.
 */
export type HyperparameterValues<Schema> = { -readonly [Name in keyof Schema]: ValueOf<Schema[Name]> };

/**
 * The `hp` of traced functions: `act`, `value` and the losses. Numbers are scalar tensors, so that mutating one needs
 * no new trace. Booleans, strings and `static` numbers are plain values.
 */
export type TracedHyperparameters<Schema> = {
  readonly [Name in keyof Schema]: Schema[Name] extends { static: true } | { default: boolean | string }
    ? ValueOf<Schema[Name]>
    : Tensor;
};

export function isNumeric(entry: Hyperparameter): entry is NumberHyperparameter {
  return typeof entry.default === 'number';
}

/** Whether a value can change without a new trace. */
export function isTunable(entry: Hyperparameter): entry is NumberHyperparameter {
  return isNumeric(entry) && !entry.static;
}

/** The values that a trace depends on. */
export function fixedValues(schema: HyperparameterSchema, hp: Hyperparameters): Hyperparameters {
  return Object.fromEntries(Object.entries(hp).filter(([name]) => !isTunable(schema[name])));
}

/** @internal */
export function numberSchema({ integer, min, max }: NumberHyperparameter): z.ZodNumber {
  const base = integer ? z.int() : z.number();
  return base.min(min ?? -Number.MAX_VALUE).max(Math.min(max ?? Infinity, Number.MAX_VALUE));
}

/** @internal */
export function valueSchema(entry: Hyperparameter): z.ZodType<number | boolean | string> {
  if (!isNumeric(entry)) return 'choices' in entry ? z.enum(entry.choices) : z.boolean();
  if (entry.max !== Infinity) return numberSchema(entry);
  const min = entry.min ?? -Infinity;
  return matching<number>(
    `a ${entry.integer ? 'whole ' : ''}number from ${min} to Infinity`,
    (value) => typeof value === 'number' && value >= min && (!entry.integer || Math.round(value) === value),
  );
}

/**
 * Memoises `build` by an entry's limits. A schema for every entry would be a quarter of the package's import time.
 */
function memoizeByLimits<T>(build: (entry: Hyperparameter) => T): (entry: Hyperparameter) => T {
  const built = new Map<string, T>();
  return (entry) => {
    const key = isNumeric(entry)
      ? String([entry.integer, entry.min, entry.max, entry.static])
      : JSON.stringify('choices' in entry && entry.choices);
    const schema = built.get(key) ?? build(entry);
    built.set(key, schema);
    return schema;
  };
}

const optionalValue = memoizeByLimits((entry) => valueSchema(entry).optional());
const optionalRange = memoizeByLimits((entry) => rangeSchema(entry).optional());

/** Keeps the keys whose value is not undefined. */
function withoutUndefined<T>(record: Record<string, T | undefined>): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined));
}

/** Checks the values given under `option` against a schema. Defaults are not filled in. */
export function parseHyperparameters(
  owner: string,
  option: string,
  schema: HyperparameterSchema,
  given: unknown,
): Hyperparameters {
  const shape = Object.fromEntries(Object.entries(schema).map(([name, entry]) => [name, optionalValue(entry)]));
  return withoutUndefined(
    parseOptions(owner, z.object({ [option]: z.strictObject(shape) }), { [option]: given })[option],
  );
}

function rangeSchema(entry: Hyperparameter): z.ZodType<SearchRange> {
  if (!isTunable(entry)) return z.never({ error: 'cannot be searched: only numbers that decide no shape can' });
  const value = numberSchema(entry);
  const range = z
    .strictObject({
      choices: z.array(value).min(1).optional(),
      min: value,
      max: value,
      shrinkFactor: z.number().gt(0).max(1).optional(),
      growFactor: z.number().min(1).optional(),
    })
    .refine(({ min, max }) => min <= max, { error: 'has its min above its max' })
    .refine(({ choices, shrinkFactor, growFactor }) => !choices || (shrinkFactor ?? growFactor) === undefined, {
      error: 'has choices, so it takes no factors',
    })
    .transform((checked) => (checked.choices ? rangeOf(checked.choices) : checked));
  // A list's limits are set once it has been checked, so any valid value stands in for them until then.
  const limit = Math.min(entry.default, Number.MAX_SAFE_INTEGER);
  return z.preprocess((given) => (Array.isArray(given) ? { choices: given, min: limit, max: limit } : given), range);
}

/** The range that has just these values. */
export function rangeOf(values: readonly number[]): SearchRange {
  const choices = [...new Set(values)].sort((a, b) => a - b);
  return { min: choices[0], max: choices[choices.length - 1], choices };
}

/** The range, grown to hold `value`. */
export function widenRange(range: SearchRange, value: number): SearchRange {
  if (range.choices) return rangeOf([...range.choices, value]);
  return { ...range, min: Math.min(range.min, value), max: Math.max(range.max, value) };
}

export function parseRanges(owner: string, schema: HyperparameterSchema, search: unknown): Record<string, SearchRange> {
  const shape = Object.fromEntries(Object.entries(schema).map(([name, entry]) => [name, optionalRange(entry)]));
  return withoutUndefined(parseOptions(owner, z.object({ search: z.strictObject(shape) }), { search }).search);
}

/** The value of the range that is nearest to `value`. */
export function clampToRange(value: number, { min, max, choices }: SearchRange): number {
  const within = Math.min(max, Math.max(min, value));
  return (
    choices?.reduce((best, choice) => (Math.abs(choice - within) < Math.abs(best - within) ? choice : best)) ?? within
  );
}

export function sampleValue(entry: NumberHyperparameter, range: SearchRange, random: Random): number {
  if (range.choices) return random.pick(range.choices);
  const logUniform = (low: number, high: number): number =>
    low > 0 ? Math.exp(random.uniform(Math.log(low), Math.log(high))) : random.uniform(low, high);
  // An integer's top value gets a share of the range as wide as each other value's.
  const top = entry.integer ? range.max + 1 : range.max;
  let value: number;
  if (entry.scale === 'log') value = logUniform(range.min, top);
  else if (entry.scale === 'discount') value = 1 - logUniform(1 - top, 1 - range.min);
  else value = random.uniform(range.min, top);
  return clampToRange(entry.integer ? Math.floor(value) : value, range);
}

/** Moves a value one step down or up, at random. If it is already at that end of its range, it moves the other way. */
export function mutateValue(entry: NumberHyperparameter, range: SearchRange, value: number, random: Random): number {
  const { shrinkFactor = 0.8, growFactor = 1.2, choices } = range;
  const move = (grow: boolean): number => {
    if (choices) return choices[choices.indexOf(clampToRange(value, range)) + (grow ? 1 : -1)] ?? value;
    const discount = entry.scale === 'discount';
    const base = discount ? 1 - value : value;
    const sign = grow ? 1 : -1;
    let moved = base * (grow ? growFactor : shrinkFactor);
    if (entry.integer) moved = Math.round(moved) === base ? base + sign : Math.round(moved);
    // Multiplying can't move zero, so it moves by a twentieth of the range.
    else if (base === 0) moved = (sign * (range.max - range.min)) / 20;
    return clampToRange(discount ? 1 - moved : moved, range);
  };
  const grow = random.uniform() < 0.5;
  const moved = move(grow);
  return moved === value ? move(!grow) : moved;
}
