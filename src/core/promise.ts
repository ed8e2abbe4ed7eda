export type MaybePromise<T> = T | Promise<T>;

export function isPromise<T>(value: MaybePromise<T>): value is Promise<T> {
  return typeof (value as Promise<T> | undefined)?.then === 'function';
}

/** Like `Promise.all`, but waits for every promise and reports the first failure by position, not by timing. */
export async function allInOrder<T>(promises: readonly MaybePromise<T>[]): Promise<T[]> {
  return (await Promise.allSettled(promises)).map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}

/** Maps with at most `limit` calls pending. After a failure it starts no more, and waits for the pending ones. */
export async function mapConcurrently<T, R>(
  items: readonly T[],
  limit: number,
  map: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  let next = 0;
  const mapRemaining = async (): Promise<void> => {
    try {
      for (let i = next++; i < items.length; i = next++) results[i] = await map(items[i]);
    } catch (error) {
      next = items.length;
      throw error;
    }
  };
  await allInOrder(Array.from({ length: Math.min(limit, items.length) }, mapRemaining));
  return results;
}

/** Waits for `work`, but resolves to undefined as soon as the signal fires. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => resolve(undefined);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}
