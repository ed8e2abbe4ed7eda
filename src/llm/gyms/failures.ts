// User code that fails or hangs costs its own rollout, and ends a run only if most do.
import { matching } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';

export const secondsSchema = matching<number>(
  'a number of seconds above 0',
  (value) => typeof value === 'number' && value > 0,
);

const MAX_REPORTS = 10;
/** Fewer rows than this may be bad by chance. */
const ENOUGH_ROWS = 8;

/** Prints each failing row of a run once, up to a limit. */
export class FailureLog {
  private readonly reported = new Set<string>();

  /** `what` names the code that fails. */
  constructor(readonly what: string) {}

  report(label: string, error: unknown): void {
    if (this.reported.has(label) || this.reported.size >= MAX_REPORTS) return;
    this.reported.add(label);
    const more = this.reported.size === MAX_REPORTS ? ' Further failures are only counted, in the metrics.' : '';
    warn(`${this.what} failed on ${label}: ${messageOf(error).replace(/\.$/, '')}. That rollout is left out.${more}`);
  }
}

/** The rollouts of one row. One that has no reward has failed if it has a `failure`, and else was cut off. */
interface RowOutcomes {
  label: string;
  outcomes: readonly { reward: number | undefined; failure?: { error: unknown } }[];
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

function countRow(counts: FailureCounts, { label, outcomes }: RowOutcomes): void {
  const failures = outcomes.flatMap(({ failure }) => failure ?? []);
  counts.rows++;
  counts.failed += failures.length / outcomes.length;
  for (const { reward = 0 } of outcomes) counts.lowestReward = Math.min(counts.lowestReward, reward);
  if (failures.length === 0) return;
  const [{ error }] = failures;
  counts.first ??= { label, message: messageOf(error), stack: error instanceof Error ? error.stack : undefined };
}

/** Counts the failures of one member in one generation. Its scoring goes on from the counts of its training. */
export class FailureTally {
  constructor(
    private readonly log: FailureLog,
    readonly counts: FailureCounts = noFailures(),
  ) {}

  /** Throws if most have failed: of enough training rows, of the held-out rows, or of all at the generation's end. */
  add(rows: readonly RowOutcomes[], heldOut: boolean): void {
    const added = noFailures();
    for (const row of rows) {
      countRow(added, row);
      countRow(this.counts, row);
      const failure = row.outcomes.find(({ failure }) => failure)?.failure;
      if (failure) this.log.report(row.label, failure.error);
    }
    if (heldOut) this.check(added);
    if (heldOut || this.counts.rows >= ENOUGH_ROWS) this.check(this.counts);
  }

  /** What a rollout with no reward scores: 0, or the lowest reward of the generation, so that no member gains by it. */
  get floor(): number {
    return this.counts.lowestReward;
  }

  private check({ rows, failed, first }: FailureCounts): void {
    if (!first || failed / rows <= 0.5) return;
    const { label, message, stack } = first;
    const percent = Math.round(100 * (failed / rows));
    const failure = new Error(`${this.log.what} failed for ${percent}% of the rollouts, first on ${label}: ${message}`);
    throw stack ? Object.assign(failure, { stack }) : failure;
  }
}
