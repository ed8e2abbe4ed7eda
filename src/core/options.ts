import { z } from 'zod';
import { platform } from './platform.js';
import { show, suggest } from './text.js';

export { z };

/** Finch's wording of a zod issue, or undefined to keep zod's own. */
function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') {
    const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
    return issue.keys.map((key) => `unknown key "${key}". ${suggest(key, known)}`).join(' ');
  }
  if (issue.input === undefined) return 'is required';
  const got = `got ${show(issue.input)}`;
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, ${got}`;
    case 'too_small':
      if (issue.origin === 'array' || issue.origin === 'string') return `must not be empty, ${got}`;
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, ${got}`;
    case 'too_big':
      return `must be ${issue.inclusive ? 'at most' : 'below'} ${issue.maximum}, ${got}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(show).join(', ')}, ${got}`;
    default:
      return undefined;
  }
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  number: 'a finite number',
  string: 'a string',
  boolean: 'true or false',
  object: 'an object',
  record: 'an object',
  array: 'an array',
};

/** Checks `value` against `schema` and fills in defaults. The error names `owner`, each wrong key and its value. */
export function parseOptions<Schema extends z.ZodType>(
  owner: string,
  schema: Schema,
  value: unknown,
): z.output<Schema> {
  // Most schemas check one value, which costs less than compiling a parser for them.
  const result = schema.safeParse(value, { error: describeIssue, jitless: true });
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, 5).map(({ path, message, code }) => {
    if (code === 'unrecognized_keys') return path.length > 0 ? `in ${path.join('.')}, ${message}` : message;
    return `${path.length > 0 ? path.join('.') : 'the options object'} ${message}`;
  });
  throw new TypeError(`${owner}: ${problems.join('; ')}`);
}

/** The `owner` to give `parseOptions` for data that was read from a file. */
export const DAMAGED = 'its description is damaged';

/** A schema for values that pass `test`. `expected` completes the sentence "must be ...". */
export function matching<T>(expected: string, test: (value: unknown) => boolean): z.ZodType<T, T> {
  return z.custom<T>(test, {
    error: ({ input }) => (input === undefined ? 'is required' : `must be ${expected}, got ${show(input)}`),
  });
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

/** The schema of a config's section. A section that is left out gets the defaults of its keys. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodPrefault<z.ZodObject<Shape, z.core.$strict>> {
  return z.strictObject(shape).prefault({} as never);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

export function hasMethod(value: unknown, name: string): boolean {
  return isRecord(value) && typeof value[name] === 'function';
}

/** A whole number from 1 up. */
export const count = z.int().min(1);
export const seedSchema = z.int();

/** A path or a `file:` URL, parsed to a path. */
export const pathSchema = matching<string | URL>(
  'a path',
  (value) => (typeof value === 'string' && value !== '') || (value instanceof URL && value.protocol === 'file:'),
).transform((path) => (path instanceof URL ? platform.get().pathOf(path) : path));

export function callback<F>(): z.ZodType<F, F> {
  return matching<F>('a function', (value) => typeof value === 'function');
}

/** A whole number from 0 up. */
export const whole = z.int().min(0);
/** Any number, including the infinities and NaN, which `z.number()` rejects. */
export const anyNumber = matching<number>('a number', (value) => typeof value === 'number');
export const signalSchema = matching<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal);
/** A time limit. Infinity is none. */
export const secondsSchema = matching<number>(
  'a number of seconds above 0',
  (value) => typeof value === 'number' && value > 0,
);
