/** Why a run's code can't reach workers: what they cannot do, and what the user must export to change that. */
export class NotPortable {
  constructor(
    private readonly cannot: string,
    private readonly toExport: string,
  ) {}

  /** For threads, without which a run still works. */
  get advice(): string {
    return `workers cannot ${this.cannot}. To go parallel, export ${this.toExport}`;
  }

  /** For a cluster, where the run can't start. */
  refusal(owner: string): TypeError {
    return new TypeError(`${owner}: on a cluster, workers cannot ${this.cannot}. Export ${this.toExport}`);
  }
}
