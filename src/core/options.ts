import { z } from 'zod';
import { isRecord, mustBe, parseOptions } from './parse-options.js';
import { platform } from './platform.js';

export { isRecord, parseOptions, z };

/** The `owner` to give `parseOptions` for data that was read from a file. */
export const DAMAGED = 'its description is damaged';

/** A schema for values that pass `test`. `expected` completes the sentence "must be ...". */
export function matching<T>(expected: string, test: (value: unknown) => boolean): z.ZodType<T, T> {
  return z.custom<T>(test, mustBe(expected));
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
