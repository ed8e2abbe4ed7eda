import { dirname, relative } from 'node:path';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { RunInfo, RunSummary } from '../../tracking/logger.js';
import { ReportFile } from '../../tracking/report/html.js';
import type { RunState } from '../run-state.js';
import { type Notes, readNotes, takesWithin, writeNotes } from './notes.js';
import { Pace } from './pace.js';
import { Showcase, type Stage } from './showcase.js';

const LEAST_REST_MS = 2000;
/** Within a long generation, a rewrite this often tells an open page that the run is alive. */
const HEARTBEAT_MS = 30_000;

interface ReportSettings {
  path: string;
  /** Only with a run folder: where its notes go, its checkpoints' folder, and the steps between those. */
  kept: { path: string; checkpoints: string; every: number | undefined } | undefined;
  signal: AbortSignal | undefined;
}

/** Keeps a run's report fresh. The run does not wait for a write before its end, and never fails for one. */
export class Reporter {
  private readonly pace = new Pace(LEAST_REST_MS);
  private run: { config: RunInfo['config']; history: RunState['history']; showcase: Showcase } | undefined;
  private steps = 0;
  private written = { generations: 0, at: 0 };
  private writing: Promise<void> | undefined;
  private hasFailed = false;

  private constructor(
    private readonly file: ReportFile,
    private readonly settings: ReportSettings,
  ) {}

  static async open(settings: ReportSettings): Promise<Reporter> {
    return new Reporter(await ReportFile.open(settings.path), settings);
  }

  async start({ history }: RunState, config: RunInfo['config'], stage: Stage | undefined): Promise<void> {
    const { kept, signal } = this.settings;
    const notes = kept && history.length > 0 ? await readNotes(kept.path) : undefined;
    this.run = { config, history, showcase: new Showcase(stage, signal, takesWithin(history, notes)) };
    this.steps = history.at(-1)?.steps ?? 0;
    await this.write('running');
    // That write also digested all of a resumed history, which says nothing of the next one's cost.
    this.pace.spent(0);
  }

  /** Also catches up with a generation that ended too soon after the last write. */
  progress(steps: number): void {
    this.steps = steps;
    if (this.writing || !this.pace.isDue) return;
    if (this.written.generations === this.run?.history.length && Date.now() - this.written.at < HEARTBEAT_MS) return;
    const started = performance.now();
    this.writing = this.write('running').finally(() => {
      this.writing = undefined;
    });
    // The rest is the disk's work, which holds nothing up.
    this.pace.spent(performance.now() - started);
  }

  async generation(run: RunState): Promise<void> {
    if (!this.run) return;
    this.run.history = run.history;
    await this.run.showcase.update(run, false);
    this.progress(run.history[run.history.length - 1].steps);
  }

  /** Call after the last generation, while jobs can still run. */
  async finish(run: RunState): Promise<void> {
    await this.run?.showcase.update(run, true);
  }

  async end({ history }: RunState, { stopReason, steps }: RunSummary): Promise<void> {
    await this.writing;
    if (this.run) this.run.history = history;
    this.steps = steps;
    await this.write(stopReason);
  }

  private async write(status: Notes['status']): Promise<void> {
    if (!this.run) return;
    const { config, history, showcase } = this.run;
    const { kept } = this.settings;
    this.written = { generations: history.length, at: Date.now() };
    const common = { ...this.written, status, steps: this.steps, takes: [...showcase.takes], remark: showcase.remark };
    const since = (history.at(-1)?.memberSteps ?? 0) - (kept?.every ?? 0);
    const results = await Promise.allSettled([
      this.file.write({ ...common, config, history }),
      kept &&
        writeNotes(kept.path, {
          ...common,
          checkpoints: relative(dirname(kept.path), kept.checkpoints),
          recent: status === 'running' ? history.filter(({ memberSteps }) => memberSteps > since) : [],
        }),
    ]);
    const failure = results.find((result) => result.status === 'rejected');
    if (failure && !this.hasFailed) warn(`the report is out of date: ${messageOf(failure.reason)}`);
    this.hasFailed = failure !== undefined;
  }
}
