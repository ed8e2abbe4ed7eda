/** A chore waits this many times as long as it last took, so it gets at most a hundredth of a run's time. */
const REST = 100;

/** Says when a recurring chore is due. */
export class Pace {
  private next = 0;

  constructor(private readonly leastRestMs: number) {}

  get isDue(): boolean {
    return performance.now() >= this.next;
  }

  /** Call when the chore is done, with how long it held the run up. */
  spent(milliseconds: number): void {
    this.next = performance.now() + Math.max(this.leastRestMs, REST * milliseconds);
  }
}
