import { matching, parseOptions, z } from '../../core/options.js';
import type { Random } from '../../core/random.js';
import type { Tensor } from '../../engine/index.js';

/** The range in which evolution tunes a hyperparameter. */
export interface SearchRange {
  min: number;
  max: number;
  /** What a mutation multiplies by, going down or up. Defaults 0.8 and 1.2. */
  shrinkFactor?: number;
  growFactor?: number;
}

export interface NumberHyperparameter {
  default: number;
  description: string;
  /** The values that make sense at all. `Infinity` itself is allowed only where `max` says so. */
  min?: number;
  max?: number;
  integer?: boolean;
  /** How values are sampled and mutated: evenly, evenly in the logarithm, or on 1 − value. Default `linear`. */
  scale?: 'linear' | 'log' | 'discount';
  /** The default search range. Without one, it is searched only if the user gives one. */
  search?: SearchRange;
  /** It decides shapes, so it is a plain number in `act` and the losses, and can't be searched. */
  static?: boolean;
}

/** One entry of an algorithm's hyperparameter schema. */
export type Hyperparameter =
  | NumberHyperparameter
  | { default: boolean; description: string }
  | { default: string; description: string; choices: readonly string[] };

export type HyperparameterSchema = Readonly<Record<string, Hyperparameter>>;

/** Values by name. */
export type Hyperparameters = Record<string, number | boolean | string>;

type ValueOf<H> = H extends { choices: readonly (infer Choice)[] }
  ? Choice
  : H extends { default: boolean }
    ? boolean
    : number;

export type ValuesOf<Schema> = { -readonly [Name in keyof Schema]: ValueOf<Schema[Name]> };

/** Numbers are scalar tensors while tracing, so that mutating one needs no new trace. */
export type TracedValuesOf<Schema> = {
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

function numberSchema({ integer, min, max }: NumberHyperparameter): z.ZodNumber {
  const base = integer ? z.int() : z.number();
  return base.min(min ?? -Number.MAX_VALUE).max(Math.min(max ?? Infinity, Number.MAX_VALUE));
}

export function valueSchema(entry: Hyperparameter): z.ZodType<number | boolean | string> {
  if (!isNumeric(entry)) return 'choices' in entry ? z.enum(entry.choices) : z.boolean();
  if (entry.max !== Infinity) return numberSchema(entry);
  const min = entry.min ?? -Infinity;
  return matching<number>(
    `a ${entry.integer ? 'whole ' : ''}number from ${min} to Infinity`,
    (value) => typeof value === 'number' && value >= min && (!entry.integer || Math.round(value) === value),
  );
}

/** Entries with the same limits share a schema: building one for each took a quarter of the package's import time. */
function byLimits<T>(build: (entry: Hyperparameter) => T): (entry: Hyperparameter) => T {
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

const optionalValue = byLimits((entry) => valueSchema(entry).optional());
const optionalRange = byLimits((entry) => rangeSchema(entry).optional());

/** Keeps the keys whose value is not undefined. */
function defined<T>(record: Record<string, T | undefined>): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined));
}

/** Checks the values given under `option` against a schema. Those left out stay out. */
export function parseHyperparameters(
  owner: string,
  option: string,
  schema: HyperparameterSchema,
  given: unknown,
): Hyperparameters {
  const shape = Object.fromEntries(Object.entries(schema).map(([name, entry]) => [name, optionalValue(entry)]));
  return defined(parseOptions(owner, z.object({ [option]: z.strictObject(shape) }), { [option]: given })[option]);
}

function rangeSchema(entry: Hyperparameter): z.ZodType<SearchRange> {
  if (!isTunable(entry)) return z.never({ error: 'cannot be searched: only numbers that decide no shape can' });
  return z
    .strictObject({
      min: numberSchema(entry),
      max: numberSchema(entry),
      shrinkFactor: z.number().gt(0).max(1).optional(),
      growFactor: z.number().min(1).optional(),
    })
    .refine(({ min, max }) => min <= max, { error: 'has its min above its max' });
}

export function parseRanges(owner: string, schema: HyperparameterSchema, search: unknown): Record<string, SearchRange> {
  const shape = Object.fromEntries(Object.entries(schema).map(([name, entry]) => [name, optionalRange(entry)]));
  return defined(parseOptions(owner, z.object({ search: z.strictObject(shape) }), { search }).search);
}

export function clampToRange(value: number, { min, max }: SearchRange): number {
  return Math.min(max, Math.max(min, value));
}

export function sampleValue(entry: NumberHyperparameter, range: SearchRange, random: Random): number {
  const logUniform = (low: number, high: number): number =>
    low > 0 ? Math.exp(random.uniform(Math.log(low), Math.log(high))) : random.uniform(low, high);
  // An integer's top value gets a share of the range as wide as the others'.
  const top = entry.integer ? range.max + 1 : range.max;
  let value: number;
  if (entry.scale === 'log') value = logUniform(range.min, top);
  else if (entry.scale === 'discount') value = 1 - logUniform(1 - top, 1 - range.min);
  else value = random.uniform(range.min, top);
  return clampToRange(entry.integer ? Math.floor(value) : value, range);
}

/** Moves a value one step down or up, and the other way when it already stands at that end of its range. */
export function mutateValue(entry: NumberHyperparameter, range: SearchRange, value: number, random: Random): number {
  const { shrinkFactor = 0.8, growFactor = 1.2 } = range;
  const move = (grow: boolean): number => {
    const discount = entry.scale === 'discount';
    const base = discount ? 1 - value : value;
    const sign = grow ? 1 : -1;
    let moved = base * (grow ? growFactor : shrinkFactor);
    if (entry.integer) moved = Math.round(moved) === base ? base + sign : Math.round(moved);
    // No factor moves zero.
    else if (base === 0) moved = (sign * (range.max - range.min)) / 20;
    return clampToRange(discount ? 1 - moved : moved, range);
  };
  const grow = random.uniform() < 0.5;
  const moved = move(grow);
  return moved === value ? move(!grow) : moved;
}
