interface Round<Part, Result> {
  parts: Part[];
  waiting: { resolve(result: Result | Promise<Result>): void; reject(error: unknown): void }[];
}

/**
 * Lets several parties hand in a part each, round after round. When all have, each of them gets the combined result. A
 * party may hand in its later parts without waiting for the earlier results.
 */
export class Barrier<Part, Result> {
  /** The unfinished rounds, oldest first. */
  private readonly rounds: Round<Part, Result>[] = [];
  private failure: { error: unknown } | undefined;

  /** `combine` is given the parts in the order of their parties, whatever order they came in. */
  constructor(
    private readonly parties: number,
    private readonly combine: (parts: Part[]) => Result | Promise<Result>,
  ) {}

  submit(party: number, part: Part): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure.error);
      let round = this.rounds.find(({ parts }) => !(party in parts));
      if (!round) {
        round = { parts: [], waiting: [] };
        this.rounds.push(round);
      }
      round.parts[party] = part;
      if (round.waiting.push({ resolve, reject }) < this.parties) return;
      this.rounds.shift();
      const result = this.combine(round.parts);
      for (const waiter of round.waiting) waiter.resolve(result);
    });
  }

  /** Rejects the parties that are waiting, and all that submit later. */
  fail(error: unknown): void {
    this.failure ??= { error };
    for (const { reject } of this.rounds.splice(0).flatMap(({ waiting }) => waiting)) reject(error);
  }
}
