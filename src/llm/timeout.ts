import type { MaybePromise } from '../core/promise.js';

/** A timer set for longer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type Timer = ReturnType<typeof setTimeout>;

export class Timeout extends Error {}

export function after(seconds: number, then: () => void): Timer {
  return setTimeout(then, Math.min(LONGEST_TIMER_MS, 1000 * seconds));
}

/** The result of `work`, unless it takes more than `seconds` or the signal fires first. */
export async function within<T>(seconds: number, signal: AbortSignal, work: () => MaybePromise<T>): Promise<T> {
  signal.throwIfAborted();
  let timer: Timer | undefined;
  let onAbort = (): void => {};
  const interruption = new Promise<never>((_, reject) => {
    timer = after(seconds, () => reject(new Timeout(`it gave no answer within ${seconds} s`)));
    onAbort = () => reject(signal.reason);
    signal.addEventListener('abort', onAbort);
  });
  try {
    return await Promise.race([work(), interruption]);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', onAbort);
  }
}
