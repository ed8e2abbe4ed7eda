/** A task waits this many times as long as it last took, so it gets at most a hundredth of a run's time. */
const WAIT_FACTOR = 100;

/** Says when a recurring task is due. */
export class Throttle {
  private next = 0;

  constructor(private readonly minWaitMs: number) {}

  get isDue(): boolean {
    return performance.now() >= this.next;
  }

  /** Call when the task is done, with how long it held the run up. */
  spent(milliseconds: number): void {
    this.next = performance.now() + Math.max(this.minWaitMs, WAIT_FACTOR * milliseconds);
  }
}
