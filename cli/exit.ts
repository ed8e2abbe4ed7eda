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

let isFinished = false;
/** How long a finished command waits for the process to end by itself. */
const LINGER_MS = 500;

/** Ends the process on the command's own account. */
export function exit(status: number): never {
  isFinished = true;
  process.exit(status);
}

/**
 * Makes it a failure if a user's code ends the process, or leaves it with nothing to do, before the command has finished.
 * Returns the function to call at that finish, which also ends a process that the user's timers or sockets keep alive.
 */
export function failOnEarlyExit(): () => void {
  process.on('exit', (status) => {
    if (isFinished) return;
    // Node ends with 13 when the main module still awaits a promise and nothing is left that could settle it.
    if (status === 0 || status === 13) process.exitCode = EXIT.failed;
    if (status === 0) console.error('finch: a module of yours called process.exit() before the command had finished');
    if (status === 13) console.error('finch: the command stalled, on a promise of your code that can never settle');
  });
  return () => {
    isFinished = true;
    setTimeout(() => process.stderr.write('', () => process.exit()), LINGER_MS).unref();
  };
}

/** Under `npx`, one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 1000;

/** Resolves at the first Ctrl-C or SIGTERM. A second one ends the process at once. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let asked: number | undefined;
    const onSignal = (signal: NodeJS.Signals): void => {
      asked ??= performance.now();
      if (performance.now() - asked > ECHO_MS) exit(EXIT.interrupted);
      resolve(signal);
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}
