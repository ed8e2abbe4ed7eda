import { show } from '../core/text.js';

/** Throws unless `array` is a typed array of `length` finite numbers. */
export function assertColumn(
  name: string,
  array: unknown,
  type: Float32ArrayConstructor | Uint8ArrayConstructor,
  length: number,
): void {
  if (!(array instanceof type)) throw new TypeError(`${name} must be a ${type.name}, got ${show(array)}`);
  if (array.length !== length) throw new RangeError(`${name} has ${array.length} values, but needs ${length}`);
  for (let i = 0; i < length; i++) {
    if (!Number.isFinite(array[i])) throw new RangeError(`${name}[${i}] is ${array[i]}`);
  }
}
