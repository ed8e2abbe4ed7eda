import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isLlmKind } from '../../agent/algorithm/llm-definition.js';
import type { Member } from '../../agent/member/member.js';
import { STATE_FILE } from '../../llm/stored-state.js';
import { tolerateClosedOutput } from '../../storage/closed-output.js';
import { assertWritable, temporaryName, writeAtomically } from '../../storage/files.js';
import { LOCK_FILE } from '../../storage/lock.js';
import {
  CHECKPOINT_FOLDER,
  CONFIG_FILE,
  ELITE_FILE,
  ELITE_FOLDER,
  METRICS_FILE,
  REPORT_DATA_FILE,
  REPORT_FILE,
} from '../../storage/run-folder.js';
import { ConsoleLogger } from '../../tracking/console.js';
import { CsvLogger } from '../../tracking/csv.js';
import { openTrackers } from '../../tracking/trackers.js';
import { combineLoggers, tryEach } from '../../training/loop/combine-loggers.js';
import type { RecordingSource, RunOutputs } from '../../training/loop/contracts.js';
import type { Logger, RunInfo, RunSummary } from '../../training/loop/logger.js';
import type { RunState } from '../../training/loop/run-state.js';
import type { RunSpec } from '../../training/spec/spec.js';
import type { Reporter } from '../report/reporter.js';
import { CheckpointWriter } from './checkpoint.js';
import { lockOutputs } from './locks.js';
import { TrajectoryLog } from './trajectory-log.js';

/** JSON would write an infinity as null, which reads as a value left unset. */
function spellInfinity(_: string, value: unknown): unknown {
  return value === Infinity || value === -Infinity ? String(value) : value;
}

/** Works out the checkpoints' folder and the other paths, and refuses any that can't be used. Nothing is written. */
async function resolvePaths(spec: RunSpec, envName: string) {
  const { owner, pop, runDir, logCsv, report, checkpointPath, resume, algo = pop[0].algorithm.name } = spec;
  const inRunDir = (name: string): string | undefined => runDir && join(runDir, name);
  const folder = checkpointPath ?? inRunDir(CHECKPOINT_FOLDER);
  const needsFolder = (['overwriteCheckpoints', 'checkpoint', 'checkpointSteps'] as const).find((name) => spec[name]);
  if (!folder && needsFolder)
    throw new TypeError(`${owner}: ${needsFolder} needs checkpointPath or runDir, to say where checkpoints go`);
  if (logCsv === true && !runDir)
    throw new TypeError(`${owner}: logCsv: true needs runDir. Give that, or a path as logCsv`);
  if (report === true && !runDir)
    throw new TypeError(`${owner}: report: true needs runDir. Give that, or a path as report`);

  const isLlm = isLlmKind(pop[0].algorithm.kind);
  const eliteName = isLlm ? ELITE_FOLDER : ELITE_FILE;
  const label = `${isLlm ? envName.split(/[/\\]/).at(-1) : envName}-${algo}`;
  const defaultElite = inRunDir(eliteName) ?? `${label.replace(/[^\w.-]+/g, '_')}-${eliteName}`;
  const files = {
    runDir: inRunDir(CONFIG_FILE),
    elitePath: (spec.saveElite ?? spec.elitePath ?? runDir) ? (spec.elitePath ?? defaultElite) : undefined,
    logCsv: logCsv === true ? inRunDir(METRICS_FILE) : logCsv || undefined,
    trajectories: spec.trajectories?.path,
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
    await assertWritable(`${owner}: ${option}`, option === 'elitePath' && isLlm ? join(path, STATE_FILE) : path);
  }
  if (checkpointPath) await assertWritable(`${owner}: checkpointPath`, join(checkpointPath, LOCK_FILE));
  return { folder, files };
}

/** Refuses the paths and trackers that a run could not use once the run in its `runDir` is removed. */
export async function checkReplacement(spec: RunSpec & { runDir: string }): Promise<void> {
  await resolvePaths(spec, '');
  await openTrackers({ ...spec, runDir: temporaryName(spec.runDir, 'run') });
}

/** A run's checkpoints, elite, report and loggers. */
export class Outputs implements RunOutputs {
  private savedElite: RunState['elite'];

  private constructor(
    private readonly template: Member,
    private readonly logger: Required<Logger>,
    private readonly checkpoints: CheckpointWriter | undefined,
    private readonly elitePath: string | undefined,
    private readonly runDir: string | undefined,
    private readonly reporter: Reporter | undefined,
    readonly close: () => void,
  ) {}

  /** Refuses what can't work, and writes nothing yet but its locks. */
  static async open(spec: RunSpec, first: RunState, envName: string): Promise<Outputs> {
    const paths = await resolvePaths(spec, envName);
    const given = (all: (string | undefined)[]): string[] => all.flatMap((path) => path || []);
    const unlock = await lockOutputs(spec.owner, given([spec.runDir, paths.folder]), given(Object.values(paths.files)));
    const endTolerance = tolerateClosedOutput();
    const close = (): void => {
      unlock();
      endTolerance();
    };
    return Outputs.openLocked(spec, first, paths, close).catch((error: unknown) => {
      close();
      throw error;
    });
  }

  private static async openLocked(
    spec: RunSpec,
    first: RunState,
    { folder, files }: Awaited<ReturnType<typeof resolvePaths>>,
    close: () => void,
  ): Promise<Outputs> {
    const { owner, pop, runDir, checkpointPath, overwriteCheckpoints: overwrite, resume, trajectories } = spec;
    const every = spec.checkpoint ?? spec.checkpointSteps;
    const option = `${owner}: ${checkpointPath ? 'checkpointPath' : 'runDir'}`;
    const checkpoints = folder
      ? await CheckpointWriter.open(option, { folder, every, overwrite, resume }, first)
      : undefined;
    const data = runDir && folder ? { path: join(runDir, REPORT_DATA_FILE), checkpoints: folder, every } : undefined;
    const reporter = files.report
      ? await (await import('../report/reporter.js')).Reporter.open(files.report, data, spec)
      : undefined;
    const logger = combineLoggers([
      ...(spec.verbose ? [new ConsoleLogger(Object.keys(pop[0].search))] : []),
      ...(files.logCsv ? [new CsvLogger(files.logCsv)] : []),
      ...(await openTrackers(spec)),
      ...(trajectories ? [new TrajectoryLog(trajectories.path, trajectories.transcripts)] : []),
      ...spec.loggers,
    ]);
    return new Outputs(pop[0], logger, checkpoints, files.elitePath, runDir, reporter, close);
  }

  async start(run: RunState, info: RunInfo, source: RecordingSource, signal: AbortSignal): Promise<void> {
    // A run that is killed in its first generation can then be resumed like any other.
    if (run.history.length === 0) await this.checkpoints?.save(run);
    if (this.runDir) {
      await writeAtomically(join(this.runDir, CONFIG_FILE), [`${JSON.stringify(info.config, spellInfinity, 2)}\n`]);
      // The report data of a run that this one replaces would otherwise end up in the new report.
      if (run.history.length === 0) await rm(join(this.runDir, REPORT_DATA_FILE), { force: true });
    }
    await this.reporter?.start(run, info.config, source, signal);
    await this.logger.start(info);
  }

  progress(steps: number): void {
    this.logger.progress(steps);
    this.reporter?.progress(steps);
  }

  async generation(run: RunState): Promise<void> {
    await this.logger.generation(run.history[run.history.length - 1]);
    await this.checkpoints?.afterGeneration(run);
    await this.saveElite(run);
    await this.reporter?.generation(run);
  }

  async finish(run: RunState): Promise<void> {
    await this.reporter?.finish(run);
  }

  /** Saves the last finished generation. Each part is tried even if another fails; then the first error is thrown. */
  end(run: RunState, summary: RunSummary): Promise<void> {
    return tryEach([
      () => this.checkpoints?.save(run),
      () => this.saveElite(run),
      () => this.reporter?.end(run, summary),
      () => this.logger.end(summary),
    ]);
  }

  private async saveElite({ elite }: RunState): Promise<void> {
    if (!this.elitePath || !elite || elite === this.savedElite) return;
    await this.template.copy(elite.state).save(this.elitePath);
    this.savedElite = elite;
  }
}
