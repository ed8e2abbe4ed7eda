// When user code fails or hangs, only that rollout is lost. A run ends only if most of its rollouts fail.
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';

const MAX_WARNINGS = 10;
/** With fewer training rows than this, most may fail by chance, so the failure rate is not judged yet. */
const MIN_JUDGED_ROWS = 8;

/** Warns once about each failing row of a run, up to a limit. */
export class FailureLog {
  private readonly reported = new Set<string>();

  /** `what` names the code that fails. */
  constructor(readonly what: string) {}

  report(label: string, error: unknown): void {
    if (this.reported.has(label) || this.reported.size >= MAX_WARNINGS) return;
    this.reported.add(label);
    const more = this.reported.size === MAX_WARNINGS ? ' Further failures are only counted, in the metrics.' : '';
    warn(`${this.what} failed on ${label}: ${messageOf(error).replace(/\.$/, '')}. That rollout is left out.${more}`);
  }
}

/** The rollouts of one row. A rollout without a reward either has a `failure` or was cut off by a limit. */
interface RowRollouts {
  label: string;
  rollouts: readonly { reward: number | undefined; failure?: { error: unknown } }[];
}

/** The failures among some rows, as plain data. Each row weighs the same, however many rollouts it has. */
export interface FailureCounts {
  rows: number;
  /** The sum, over the rows, of the share of rollouts that failed. */
  failed: number;
  first?: { label: string; message: string; stack?: string };
  /** The lowest reward, or 0 if none was lower. */
  lowestReward: number;
}

const noFailures = (): FailureCounts => ({ rows: 0, failed: 0, lowestReward: 0 });

function countRow(counts: FailureCounts, { label, rollouts }: RowRollouts): void {
  const failures = rollouts.flatMap(({ failure }) => failure ?? []);
  counts.rows++;
  counts.failed += failures.length / rollouts.length;
  for (const { reward = 0 } of rollouts) counts.lowestReward = Math.min(counts.lowestReward, reward);
  if (failures.length === 0) return;
  const [{ error }] = failures;
  counts.first ??= { label, message: messageOf(error), stack: error instanceof Error ? error.stack : undefined };
}

/** Counts the failures of one member in one generation. Scoring continues from the counts of the member's training. */
export class FailureCounter {
  readonly counts: FailureCounts;

  constructor(
    private readonly log: FailureLog,
    earlier: FailureCounts = noFailures(),
  ) {
    // The counts are copied, so that a job that is run again starts from the same ones.
    this.counts = { ...earlier };
  }

  /**
   * Counts some rows, and throws if most rollouts have failed. Training rows are judged once there are enough of them.
   * Held-out rows end the generation, and are judged both alone and together with the training rows.
   */
  add(rows: readonly RowRollouts[], heldOut: boolean): void {
    const added = noFailures();
    for (const row of rows) {
      countRow(added, row);
      countRow(this.counts, row);
      const failure = row.rollouts.find(({ failure }) => failure)?.failure;
      if (failure) this.log.report(row.label, failure.error);
    }
    if (heldOut) this.assertMostSucceed(added);
    if (heldOut || this.counts.rows >= MIN_JUDGED_ROWS) this.assertMostSucceed(this.counts);
  }

  /**
   * The score of a rollout without a reward: 0, or the member's lowest reward in this generation if that is lower, so
   * that no member gains by failing.
   */
  get fallbackReward(): number {
    return this.counts.lowestReward;
  }

  private assertMostSucceed({ rows, failed, first }: FailureCounts): void {
    if (!first || failed / rows <= 0.5) return;
    const { label, message, stack } = first;
    const percent = Math.round(100 * (failed / rows));
    const failure = new Error(`${this.log.what} failed for ${percent}% of the rollouts, first on ${label}: ${message}`);
    throw stack ? Object.assign(failure, { stack }) : failure;
  }
}
