// User code that fails or hangs costs its own rollout, and ends a run only if most do.
import { matching } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';

/** A timer set for longer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Timeout extends Error {}

export const secondsSchema = matching<number>(
  'a number of seconds above 0',
  (value) => typeof value === 'number' && value > 0,
);

export function after(seconds: number, then: () => void): NodeJS.Timeout {
  return setTimeout(then, Math.min(LONGEST_TIMER_MS, 1000 * seconds));
}

/** The result of `work`, unless it takes more than `seconds` or the signal fires first. */
export async function within<T>(seconds: number, signal: AbortSignal, work: () => MaybePromise<T>): Promise<T> {
  signal.throwIfAborted();
  let timer: NodeJS.Timeout | undefined;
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

const MAX_REPORTS = 10;
/** Fewer rows than this may be bad by chance. */
const ENOUGH_ROWS = 8;

/** Prints each failing row of a run once, up to a limit. */
export class FailureLog {
  private readonly reported = new Set<string>();

  /** `what` names the code that fails, and `metric` where its failures are counted. */
  constructor(
    readonly what: string,
    private readonly metric: string,
  ) {}

  report(label: string, error: unknown): void {
    if (this.reported.has(label) || this.reported.size >= MAX_REPORTS) return;
    this.reported.add(label);
    const more = this.reported.size === MAX_REPORTS ? ` Further failures are only counted, in ${this.metric}.` : '';
    warn(`${this.what} failed on ${label}: ${messageOf(error)}. The run goes on without that rollout.${more}`);
  }
}

/** Counts the failures of one member in one generation. Each row weighs the same, however many rollouts it has. */
export class FailureTally {
  private rows = 0;
  private failed = 0;
  private first: { label: string; error: unknown } | undefined;

  constructor(private readonly log: FailureLog) {}

  add(label: string, errors: readonly unknown[], rollouts: number): void {
    this.rows++;
    this.failed += errors.length / rollouts;
    if (errors.length === 0) return;
    this.first ??= { label, error: errors[0] };
    this.log.report(label, errors[0]);
  }

  /** Throws if most have failed. Until the generation is `over`, that takes several rows. */
  check(over: boolean): void {
    if (!this.first || this.failed <= this.rows / 2 || (!over && this.rows < ENOUGH_ROWS)) return;
    const { label, error } = this.first;
    const share = Math.round((100 * this.failed) / this.rows);
    const failure = new Error(
      `${this.log.what} failed for ${share}% of the rollouts, first on ${label}: ${messageOf(error)}`,
    );
    throw error instanceof Error ? Object.assign(failure, { stack: error.stack }) : failure;
  }
}
