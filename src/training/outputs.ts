import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import type { Member } from '../agent/member/member.js';
import { STATE_FILE } from '../llm/stored-state.js';
import { assertWritable, writeAtomically } from '../storage/files.js';
import {
  CHECKPOINT_FOLDER,
  CONFIG_FILE,
  ELITE_FILE,
  ELITE_FOLDER,
  METRICS_FILE,
  REPORT_DATA_FILE,
  REPORT_FILE,
} from '../storage/run-folder.js';
import { ConsoleLogger } from '../tracking/console.js';
import { CsvLogger } from '../tracking/csv.js';
import type { Logger, RunInfo, RunSummary } from '../tracking/logger.js';
import { openTrackers } from '../tracking/trackers.js';
import { CheckpointWriter } from './checkpoint.js';
import type { RunSettings } from './options.js';
import type { Reporter } from './report/reporter.js';
import type { Stage } from './report/showcase.js';
import type { RunState } from './run-state.js';
import type { Segment } from './saved-replay.js';

/** JSON would write it as null, which reads as a value left unset. */
function spellInfinity(_: string, value: unknown): unknown {
  return value === Infinity || value === -Infinity ? String(value) : value;
}

/** Works out the checkpoints' folder and the other paths, and refuses any that can't be used. It writes nothing. */
export async function planFiles(owner: string, settings: Partial<RunSettings>, eliteName: string, label = '') {
  const { runDir, logCsv, report, checkpoint, checkpointPath, overwriteCheckpoints: overwrite, resume } = settings;
  const inRunDir = (name: string): string | undefined => runDir && join(runDir, name);
  const folder = checkpointPath ?? inRunDir(CHECKPOINT_FOLDER);
  if (!folder && (checkpoint !== undefined || overwrite)) {
    throw new TypeError(
      `${owner}: ${overwrite ? 'overwriteCheckpoints' : 'checkpoint'} needs checkpointPath or runDir, to say where checkpoints go`,
    );
  }
  if (logCsv === true && !runDir)
    throw new TypeError(`${owner}: logCsv: true needs runDir. Give that, or a path as logCsv`);
  if (report === true && !runDir)
    throw new TypeError(`${owner}: report: true needs runDir. Give that, or a path as report`);

  const defaultElite = inRunDir(eliteName) ?? `${label.replace(/[^\w.-]+/g, '_')}-${eliteName}`;
  const files = {
    elitePath: (settings.saveElite ?? settings.elitePath) ? (settings.elitePath ?? defaultElite) : undefined,
    logCsv: logCsv === true ? inRunDir(METRICS_FILE) : logCsv || undefined,
    runDir: inRunDir(CONFIG_FILE),
    trajectories: settings.trajectories,
    "the report's data": report ? inRunDir(REPORT_DATA_FILE) : undefined,
    report: report === true ? inRunDir(REPORT_FILE) : report || undefined,
  };
  const taken = new Map(
    [folder, runDir, resume].flatMap((path) => (path ? [[resolve(path), 'checkpointPath, runDir or resume']] : [])),
  );
  for (const [option, path] of Object.entries(files)) {
    if (!path) continue;
    if (taken.has(resolve(path)))
      throw new TypeError(`${owner}: ${option} is the same path as ${taken.get(resolve(path))}: ${path}`);
    taken.set(resolve(path), option);
    await assertWritable(
      `${owner}: ${option}`,
      option === 'elitePath' && eliteName === ELITE_FOLDER ? join(path, STATE_FILE) : path,
    );
  }
  return { folder, files };
}

/** Everything that a run writes or prints. */
export class Outputs {
  private savedElite: RunState['elite'];

  private constructor(
    private readonly kin: Member,
    private readonly loggers: readonly Logger[],
    private readonly checkpoints: CheckpointWriter | undefined,
    private readonly elitePath: string | undefined,
    private readonly runDir: string | undefined,
    private readonly reporter: Reporter | undefined,
  ) {}

  /** Refuses what can't work, and writes nothing yet. */
  static async open(owner: string, settings: RunSettings, label: string, segments: Segment[]): Promise<Outputs> {
    const { runDir, checkpoint, checkpointPath, overwriteCheckpoints: overwrite, resume } = settings;
    const [kin] = settings.pop;
    const eliteName = isLlmKind(kin.algorithm.kind) ? ELITE_FOLDER : ELITE_FILE;
    const { folder, files } = await planFiles(owner, settings, eliteName, label);
    const checkpoints = folder
      ? await CheckpointWriter.open(`${owner}: ${checkpointPath ? 'checkpointPath' : 'runDir'}`, {
          folder,
          every: checkpoint,
          overwrite,
          resume,
          segments,
        })
      : undefined;
    const notes = runDir && join(runDir, REPORT_DATA_FILE);
    const kept = notes && folder ? { path: notes, checkpoints: folder, every: checkpoint } : undefined;
    const reporter = files.report
      ? await (await import('./report/reporter.js')).Reporter.open({
          path: files.report,
          kept,
          signal: settings.signal,
        })
      : undefined;
    const loggers = [
      ...(settings.verbose ? [new ConsoleLogger(Object.keys(kin.search))] : []),
      ...(files.logCsv ? [new CsvLogger(files.logCsv)] : []),
      ...(await openTrackers(owner, settings)),
      ...settings.loggers,
    ];
    return new Outputs(kin, loggers, checkpoints, files.elitePath, runDir, reporter);
  }

  async start(run: RunState, info: RunInfo, stage: Stage | undefined): Promise<void> {
    // A run that is killed in its first generation can then be resumed like any other.
    if (run.history.length === 0) await this.checkpoints?.save(run);
    if (this.runDir) {
      await writeAtomically(join(this.runDir, CONFIG_FILE), [`${JSON.stringify(info.config, spellInfinity, 2)}\n`]);
      // Those of a run that this one replaces would end up in its report.
      if (run.history.length === 0) await rm(join(this.runDir, REPORT_DATA_FILE), { force: true });
    }
    await this.reporter?.start(run, info.config, stage);
    for (const logger of this.loggers) await logger.start?.({ ...info, history: structuredClone(info.history) });
  }

  progress(steps: number): void {
    for (const logger of this.loggers) logger.progress?.(steps);
    this.reporter?.progress(steps);
  }

  async generation(run: RunState): Promise<void> {
    for (const logger of this.loggers) await logger.generation(structuredClone(run.history[run.history.length - 1]));
    await this.checkpoints?.afterGeneration(run);
    await this.saveElite(run);
    await this.reporter?.generation(run);
  }

  /** Call when the last generation is done, and before the jobs are stopped. */
  async finish(run: RunState): Promise<void> {
    await this.reporter?.finish(run);
  }

  /** Saves the last finished generation. Each part is tried even if another fails; then the first error is thrown. */
  async end(run: RunState, summary: RunSummary): Promise<void> {
    const steps = [
      () => this.checkpoints?.save(run),
      () => this.saveElite(run),
      () => this.reporter?.end(run, summary),
      ...this.loggers.map((logger) => () => logger.end?.(summary)),
    ];
    const errors: unknown[] = [];
    for (const step of steps) {
      try {
        await step();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }

  private async saveElite({ elite }: RunState): Promise<void> {
    if (!this.elitePath || !elite || elite === this.savedElite) return;
    await this.kin.copy(elite.state).save(this.elitePath);
    this.savedElite = elite;
  }
}
