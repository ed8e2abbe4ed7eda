import { dirname, relative } from 'node:path';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import { ReportFile } from '../../tracking/report/html.js';
import type { RecordingSource } from '../../training/loop/contracts.js';
import type { RunInfo, RunSummary } from '../../training/loop/logger.js';
import type { RunState } from '../../training/loop/run-state.js';
import type { RunSpec } from '../../training/spec/spec.js';
import { Recordings } from './recordings.js';
import { type ReportData, readReportData, recordingsWithin, writeReportData } from './report-data.js';
import { Throttle } from './throttle.js';

const MIN_WAIT_MS = 2000;
/** Within a long generation, a rewrite this often tells an open page that the run is alive. */
const HEARTBEAT_MS = 30_000;

/** Where a run folder keeps its report data, its checkpoints' folder, and the steps between checkpoints. */
interface DataLocation {
  path: string;
  checkpoints: string;
  every: number | undefined;
}

/** Keeps a run's report fresh. The run does not wait for a write before its end, and never fails for one. */
export class Reporter {
  private readonly throttle = new Throttle(MIN_WAIT_MS);
  private run: { config: RunInfo['config']; history: RunState['history']; recordings: Recordings } | undefined;
  private steps = 0;
  private written = { generations: 0, at: 0 };
  private writing: Promise<void> | undefined;
  private hasFailed = false;

  private constructor(
    private readonly file: ReportFile,
    private readonly location: DataLocation | undefined,
    private readonly spec: RunSpec,
  ) {}

  static async open(path: string, location: DataLocation | undefined, spec: RunSpec): Promise<Reporter> {
    return new Reporter(await ReportFile.open(path), location, spec);
  }

  async start(
    { history }: RunState,
    config: RunInfo['config'],
    source: RecordingSource,
    signal: AbortSignal,
  ): Promise<void> {
    const { location, spec } = this;
    const stored = location && history.length > 0 ? await readReportData(location.path) : undefined;
    this.run = { config, history, recordings: new Recordings(spec, source, signal, recordingsWithin(history, stored)) };
    this.steps = history.at(-1)?.steps ?? 0;
    await this.write('running');
    // The first write also summarises all of a resumed history, so its duration says nothing about the next one's.
    this.throttle.spent(0);
  }

  /** Rewrites the report if that is due, which also catches up with a generation that ended soon after a write. */
  progress(steps: number): void {
    this.steps = steps;
    if (this.writing || !this.throttle.isDue) return;
    if (this.written.generations === this.run?.history.length && Date.now() - this.written.at < HEARTBEAT_MS) return;
    const started = performance.now();
    this.writing = this.write('running').finally(() => {
      this.writing = undefined;
    });
    // Only the time until here counts, since the run does not wait for the disk.
    this.throttle.spent(performance.now() - started);
  }

  async generation(run: RunState): Promise<void> {
    if (!this.run) return;
    this.run.history = run.history;
    await this.run.recordings.update(run, false);
    this.progress(run.history[run.history.length - 1].steps);
  }

  /** Call after the last generation, while jobs can still run. */
  async finish(run: RunState): Promise<void> {
    await this.run?.recordings.update(run, true);
  }

  async end(run: RunState, { stopReason, steps }: RunSummary): Promise<void> {
    // A time limit is a usual end of self-play, and one game takes little time.
    if (this.spec.selfPlay && stopReason === 'maxSeconds') await this.run?.recordings.updateAfterTimeLimit(run);
    await this.writing;
    if (this.run) this.run.history = run.history;
    this.steps = steps;
    await this.write(stopReason);
  }

  private async write(status: ReportData['status']): Promise<void> {
    if (!this.run) return;
    const { config, history, recordings } = this.run;
    const { location } = this;
    this.written = { generations: history.length, at: Date.now() };
    const common = {
      ...this.written,
      status,
      steps: this.steps,
      takes: [...recordings.list],
      remark: recordings.remark,
    };
    const since = (history.at(-1)?.memberSteps ?? 0) - (location?.every ?? 0);
    const results = await Promise.allSettled([
      this.file.write({ ...common, config, history }),
      location &&
        writeReportData(location.path, {
          ...common,
          checkpoints: relative(dirname(location.path), location.checkpoints),
          recent: status === 'running' ? history.filter(({ memberSteps }) => memberSteps > since) : [],
        }),
    ]);
    const failure = results.find((result) => result.status === 'rejected');
    if (failure && !this.hasFailed) warn(`the report is out of date: ${messageOf(failure.reason)}`);
    this.hasFailed = failure !== undefined;
  }
}
