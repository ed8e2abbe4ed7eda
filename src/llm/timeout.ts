import type { MaybePromise } from '../core/promise.js';

/** `setTimeout` fires at once if it is given a longer delay than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type Timer = ReturnType<typeof setTimeout>;

export class TimeoutError extends Error {}

export function startTimer(seconds: number, callback: () => void): Timer {
  return setTimeout(callback, Math.min(LONGEST_TIMER_MS, 1000 * seconds));
}

/** The result of `work`, unless it takes more than `seconds` or the signal fires first. */
export async function withTimeout<T>(seconds: number, signal: AbortSignal, work: () => MaybePromise<T>): Promise<T> {
  signal.throwIfAborted();
  let timer: Timer | undefined;
  let onAbort = (): void => {};
  const interruption = new Promise<never>((_, reject) => {
    timer = startTimer(seconds, () => reject(new TimeoutError(`it gave no answer within ${seconds} s`)));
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
