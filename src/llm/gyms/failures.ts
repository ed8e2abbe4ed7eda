// User code that fails or hangs costs its own rollout, and ends a run only if most do.
import { matching } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import { mean } from '../../core/statistics.js';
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

  /** `what` names the code that fails. */
  constructor(readonly what: string) {}

  report(label: string, error: unknown): void {
    if (this.reported.has(label) || this.reported.size >= MAX_REPORTS) return;
    this.reported.add(label);
    const more = this.reported.size === MAX_REPORTS ? ' Further failures are only counted, in the metrics.' : '';
    warn(`${this.what} failed on ${label}: ${messageOf(error).replace(/\.$/, '')}. That rollout is left out.${more}`);
  }
}

/** The rollouts of one row. One that has no reward has failed if it has a `failure`, and else was cut off. */
interface RowOutcomes {
  label: string;
  outcomes: readonly { reward: number | undefined; failure?: { error: unknown } }[];
}

/** Counts the failures of one member in one generation. Each row weighs the same, however many rollouts it has. */
export class FailureTally {
  private readonly rows: { label: string; share: number; error: unknown }[] = [];
  private lowest = 0;

  constructor(private readonly log: FailureLog) {}

  /** Throws if most have failed: of enough training rows, of the held-out rows, or of all at the generation's end. */
  add(rows: readonly RowOutcomes[], heldOut: boolean): void {
    for (const { label, outcomes } of rows) {
      const failures = outcomes.flatMap(({ failure }) => failure ?? []);
      this.rows.push({ label, share: failures.length / outcomes.length, error: failures[0]?.error });
      if (failures.length > 0) this.log.report(label, failures[0].error);
      for (const { reward = 0 } of outcomes) this.lowest = Math.min(this.lowest, reward);
    }
    if (heldOut) this.check(this.rows.slice(-rows.length));
    if (heldOut || this.rows.length >= ENOUGH_ROWS) this.check(this.rows);
  }

  /** What a rollout with no reward scores: 0, or the lowest reward of the generation, so that no member gains by it. */
  get floor(): number {
    return this.lowest;
  }

  private check(rows: FailureTally['rows']): void {
    const failed = mean(rows.map(({ share }) => share));
    const first = rows.find(({ share }) => share > 0);
    if (!first || failed <= 0.5) return;
    const { label, error } = first;
    const failure = new Error(
      `${this.log.what} failed for ${Math.round(100 * failed)}% of the rollouts, first on ${label}: ${messageOf(error)}`,
    );
    throw error instanceof Error ? Object.assign(failure, { stack: error.stack }) : failure;
  }
}
