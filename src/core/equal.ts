import { isRecord } from './options.js';

/**
 * Whether two pieces of data are equal, by the rules of Node's `isDeepStrictEqual`: primitives by `Object.is`, and
 * objects by prototype and contents, with keys in any order. Maps and sets must also agree in order. The data must
 * hold no cycle.
 */
export function deepEqual(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (!isRecord(a) || !isRecord(b) || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (a instanceof Date) return Object.is(Number(a), Number(b));
  if (Symbol.iterator in a) {
    const [first, second] = [a, b].map((items) => Array.from(items as unknown as Iterable<unknown>));
    return first.length === second.length && first.every((item, i) => deepEqual(item, second[i]));
  }
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && deepEqual(a[key], b[key]))
  );
}
