import type { MaybePromise } from '../../core/promise.js';
import { after, Timeout, type Timer } from '../timeout.js';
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

/** A promise that is only ever rejected, and need not be awaited. */
function alarm(): { rung: Promise<never>; ring(reason: unknown): void } {
  let ring = (_: unknown): void => {};
  const rung = new Promise<never>((_, reject) => {
    ring = reject;
  });
  rung.catch(() => undefined);
  return { rung, ring };
}

/** The clocks of one rollout: its deadline, and how long user code has kept it waiting. */
export class Watch {
  private readonly ended = new AbortController();
  readonly signal = this.ended.signal;
  /** The first ends what the rollout is waiting for, and the second the rollout itself. */
  private readonly interruption = alarm();
  private readonly abandonment = alarm();
  private interrupted: unknown;
  private readonly deadlines: Timer[];
  private stall: Timer | undefined;
  private modelCalls = 0;

  constructor(
    private readonly limits: { timeout: number; stallTimeout: number },
    private readonly job: AbortSignal,
  ) {
    const { timeout } = limits;
    const late = (): LimitReached => new LimitReached('timeout', `the rollout took more than ${timeout} s`);
    this.deadlines = [
      after(timeout, () => this.interrupt(late())),
      after(timeout + GRACE_SECONDS, () => this.end(late())),
    ];
    job.addEventListener('abort', this.end);
    this.touch();
  }

  /** The whole rollout. */
  whole<T>(work: () => Promise<T>): Promise<T> {
    return Promise.race([work(), this.abandonment.rung]);
  }

  /** One call of user code. */
  async user<T>(work: () => MaybePromise<T>): Promise<T> {
    if (this.interrupted) throw this.interrupted;
    this.touch();
    return Promise.race([work(), this.interruption.rung]);
  }

  /** One call of the model, during which nothing counts as stalled. */
  async model<T>(work: () => Promise<T>): Promise<T> {
    this.modelCalls++;
    try {
      return await this.user(work);
    } finally {
      this.modelCalls--;
      this.touch();
    }
  }

  readonly end = (reason?: unknown): void => {
    const error = reason instanceof Error ? reason : new Error('the rollout is over');
    for (const timer of [...this.deadlines, this.stall]) clearTimeout(timer);
    this.job.removeEventListener('abort', this.end);
    this.abandonment.ring(error);
    this.interrupt(error);
    this.ended.abort(error);
  };

  private interrupt(error: Error): void {
    this.interrupted ??= error;
    this.interruption.ring(error);
  }

  private touch(): void {
    const { stallTimeout } = this.limits;
    clearTimeout(this.stall);
    if (this.modelCalls > 0 || this.signal.aborted) return;
    this.stall = after(stallTimeout, () =>
      this.end(new Timeout(`it gave no answer within ${stallTimeout} s (rollout.stallTimeout)`)),
    );
  }
}
