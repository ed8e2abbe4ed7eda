/** Why a run's code can't be sent to workers: what they cannot do, and what the user must export to change that. */
export class NotPortable {
  constructor(
    private readonly cannot: string,
    private readonly toExport: string,
  ) {}

  /** The warning for a run that wanted threads, and goes on without them. */
  get advice(): string {
    return `workers cannot ${this.cannot}. To go parallel, export ${this.toExport}`;
  }

  /** The error for a run on a cluster, which can't start. */
  clusterError(owner: string): TypeError {
    return new TypeError(`${owner}: on a cluster, workers cannot ${this.cannot}. Export ${this.toExport}`);
  }
}
