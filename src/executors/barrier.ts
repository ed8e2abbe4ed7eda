/** Lets several parties hand in a part each, round after round. When all have, each of them gets the combined result. */
export class Barrier<Part, Result> {
  private parts: Part[] = [];
  private waiting: { resolve(result: Result | Promise<Result>): void; reject(error: unknown): void }[] = [];
  private failure: { error: unknown } | undefined;

  /** `combine` is given the parts in the order of their parties, whatever order they came in. */
  constructor(
    private readonly parties: number,
    private readonly combine: (parts: Part[]) => Result | Promise<Result>,
  ) {}

  submit(party: number, part: Part): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure.error);
      this.parts[party] = part;
      if (this.waiting.push({ resolve, reject }) < this.parties) return;
      const result = this.combine(this.parts.splice(0));
      for (const waiter of this.waiting.splice(0)) waiter.resolve(result);
    });
  }

  /** Rejects the parties that are waiting, and all that submit later. */
  fail(error: unknown): void {
    this.failure ??= { error };
    for (const { reject } of this.waiting.splice(0)) reject(error);
  }
}
