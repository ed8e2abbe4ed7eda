import type { MaybePromise } from '../src/core/promise.js';
import { messageOf } from '../src/core/text.js';

export const EXIT = { done: 0, failed: 1, usage: 2, interrupted: 130 } as const;

/** The command was called wrongly, and did nothing. */
export class UsageError extends Error {}

/** Runs a step whose every failure is the caller's mistake. */
export async function asUsage<T>(step: () => MaybePromise<T>, where = ''): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    throw cause instanceof UsageError
      ? cause
      : new UsageError(`${where && `${where}: `}${messageOf(cause)}`, { cause });
  }
}

/** Under `npx`, one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 1000;

/** Resolves at the first Ctrl-C or SIGTERM. A second one ends the process at once. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let asked: number | undefined;
    const onSignal = (signal: NodeJS.Signals): void => {
      asked ??= performance.now();
      if (performance.now() - asked > ECHO_MS) process.exit(EXIT.interrupted);
      resolve(signal);
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}
