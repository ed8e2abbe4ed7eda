import { isPromise, type MaybePromise } from '../core/promise.js';
import { messageOf } from '../core/text.js';

/** Applies `read` to an environment's result, which may be a promise. Its errors get the environment's `name` in front. */
export function readResult<T>(
  name: string,
  result: MaybePromise<unknown>,
  read: (result: unknown) => T,
): MaybePromise<T> {
  if (isPromise(result)) return result.then((value) => readResult(name, value, read));
  try {
    return read(result);
  } catch (error) {
    throw new TypeError(`${name}: ${messageOf(error)}`);
  }
}
