// When a run stops, and why.

/** How the console and the report word each way in which a run can end. */
export const STOP_LABELS = {
  target: 'Reached the target',
  maxSteps: 'Used all steps',
  maxSeconds: 'Used all its time',
  aborted: 'Stopped',
  error: 'Failed',
};

export type StopReason = Exclude<keyof typeof STOP_LABELS, 'error'>;

/** @internal Whether a run that stopped for this reason has steps left that resuming it would take. */
export function isInterruption(reason: StopReason): boolean {
  return reason !== 'target' && reason !== 'maxSteps';
}

/** A longer timeout would fire at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** @internal A run has spent its `totalSteps` once less than this share of them is left. */
export const BUDGET_TOLERANCE = 0.02;

/** @internal The `totalSteps` of a run that only its `maxSeconds` ends. */
export const UNLIMITED_STEPS = 1e12;

interface Limits {
  totalSteps?: unknown;
  maxSteps?: unknown;
  target?: unknown;
  maxSeconds?: number;
  signal?: AbortSignal;
}

/** @internal The limit that a run has reached with its last finished generation, if any. */
export function limitReached(
  { maxSteps, totalSteps, target }: Limits,
  last: { memberSteps: number; totalSteps: number; eliteFitness: number } | undefined,
): StopReason | undefined {
  if (last && typeof target === 'number' && last.eliteFitness >= target) return 'target';
  if (last && typeof totalSteps === 'number')
    return last.totalSteps > (1 - BUDGET_TOLERANCE) * totalSteps ? 'maxSteps' : undefined;
  return last && typeof maxSteps === 'number' && last.memberSteps >= maxSteps ? 'maxSteps' : undefined;
}

/** @internal Watches for what stops a run in the middle of a generation. */
export class Interruption {
  private readonly controller = new AbortController();
  /** Fires when the run is to stop. Its `reason` is the `StopReason`. */
  readonly signal = this.controller.signal;
  private readonly onAbort = (): void => this.controller.abort('aborted');
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly limits: Limits) {
    if (limits.maxSeconds) this.stopAfter(1000 * limits.maxSeconds);
    if (limits.signal?.aborted) this.onAbort();
    limits.signal?.addEventListener('abort', this.onAbort);
  }

  private stopAfter(milliseconds: number): void {
    const left = milliseconds - MAX_TIMEOUT_MS;
    const next = (): void => (left > 0 ? this.stopAfter(left) : this.controller.abort('maxSeconds'));
    this.timer = setTimeout(next, Math.min(milliseconds, MAX_TIMEOUT_MS));
  }

  close(): void {
    clearTimeout(this.timer);
    this.limits.signal?.removeEventListener('abort', this.onAbort);
  }
}
