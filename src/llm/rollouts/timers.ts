import type { MaybePromise } from '../../core/promise.js';
import { startTimer, TimeoutError, type Timer } from '../timeout.js';
import type { Termination } from './contracts.js';

/** Thrown into a rollout that has reached a limit. */
export class LimitReached extends Error {
  override readonly name = 'LimitReached';

  constructor(
    readonly termination: Termination,
    message: string,
  ) {
    super(message);
  }
}

/** How long a workflow has, after its deadline, to return what it has so far. */
const GRACE_SECONDS = 1;

/** A promise that can only be rejected, with the function that rejects it. The promise need not be awaited. */
function rejectable(): { promise: Promise<never>; reject(reason: unknown): void } {
  let reject = (_: unknown): void => {};
  const promise = new Promise<never>((_, onReject) => {
    reject = onReject;
  });
  promise.catch(() => undefined);
  return { promise, reject };
}

/** The timers of one rollout: its deadline, and the limit on how long user code may keep it waiting. */
export class RolloutTimers {
  private readonly ended = new AbortController();
  readonly signal = this.ended.signal;
  /** Rejecting this ends the call that the rollout is waiting for. The workflow may still return what it has. */
  private readonly interruption = rejectable();
  /** Rejecting this ends the rollout itself. */
  private readonly abandonment = rejectable();
  private interrupted: unknown;
  private readonly deadlines: Timer[];
  private stallTimer: Timer | undefined;
  private modelCalls = 0;

  constructor(
    private readonly limits: { timeout: number; stallTimeout: number },
    private readonly jobSignal: AbortSignal,
  ) {
    const { timeout } = limits;
    const deadlineError = (): LimitReached => new LimitReached('timeout', `the rollout took more than ${timeout} s`);
    this.deadlines = [
      startTimer(timeout, () => this.interrupt(deadlineError())),
      startTimer(timeout + GRACE_SECONDS, () => this.end(deadlineError())),
    ];
    jobSignal.addEventListener('abort', this.end);
    this.restartStallTimer();
  }

  /** Runs the whole rollout, and rejects if it is abandoned first. */
  runRollout<T>(work: () => Promise<T>): Promise<T> {
    return Promise.race([work(), this.abandonment.promise]);
  }

  /** Runs one call of user code, and rejects if the rollout is interrupted first. */
  async callUserCode<T>(work: () => MaybePromise<T>): Promise<T> {
    if (this.interrupted) throw this.interrupted;
    this.restartStallTimer();
    return Promise.race([work(), this.interruption.promise]);
  }

  /** Runs one call of the model. The stall timer is off meanwhile. */
  async callModel<T>(work: () => Promise<T>): Promise<T> {
    this.modelCalls++;
    try {
      return await this.callUserCode(work);
    } finally {
      this.modelCalls--;
      this.restartStallTimer();
    }
  }

  readonly end = (reason?: unknown): void => {
    const error = reason instanceof Error ? reason : new Error('the rollout is over');
    for (const timer of [...this.deadlines, this.stallTimer]) clearTimeout(timer);
    this.jobSignal.removeEventListener('abort', this.end);
    this.abandonment.reject(error);
    this.interrupt(error);
    this.ended.abort(error);
  };

  private interrupt(error: Error): void {
    this.interrupted ??= error;
    this.interruption.reject(error);
  }

  private restartStallTimer(): void {
    const { stallTimeout } = this.limits;
    clearTimeout(this.stallTimer);
    if (this.modelCalls > 0 || this.signal.aborted) return;
    this.stallTimer = startTimer(stallTimeout, () =>
      this.end(new TimeoutError(`it gave no answer within ${stallTimeout} s (rollout.stallTimeout)`)),
    );
  }
}
