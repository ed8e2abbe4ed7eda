// Checks and trains a configured run as the command does: in a folder, until it ends or is interrupted.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { messageOf } from '../../src/core/text.js';
import type { GenerationRecord } from '../../src/evolution/strategy.js';
import { checkReplacement } from '../../src/node/run/outputs.js';
import { writeAtomically } from '../../src/storage/files.js';
import { REPORT_FILE } from '../../src/storage/run-folder.js';
import type { Logger, RunInfo } from '../../src/training/loop/logger.js';
import { TrainingError } from '../../src/training/loop/result.js';
import { isInterruption } from '../../src/training/loop/stopping.js';
import { checkRun, runTraining } from '../../src/training/run.js';
import type { RunSpec } from '../../src/training/spec/spec.js';
import { withRelativePaths } from '../config/run-paths.js';
import { asUsage, EXIT, exit, stopSignal, UsageError } from '../exit.js';
import { REDIS_VARIABLE } from '../flags.js';
import { printStatus } from '../output.js';
import type { ConfiguredRun } from './configured-run.js';
import { SCHEDULE_HEADER, scheduleConfig } from './elite-schedule.js';
import { CONFIG_FILE, eliteIn, HEADER_START, SCHEDULE_FILE, USED_CONFIG_FILE } from './folder.js';

const HEADER = `${HEADER_START} Its paths are relative to this folder. finch resume refuses
# an edit that it can't apply: for those, start a new run with finch train THIS_FILE key=value.
`;

export function yamlOf({ document }: Pick<ConfiguredRun, 'document'>): string {
  // Quotes keep a user's "None" or "1_000" from being read back as Python's.
  const isAmbiguous = /"(None|inf|[+-]?\d+(_\d+)+(\.\d*)?)"/i.test(JSON.stringify(document));
  return stringify(document, {
    aliasDuplicateObjects: false,
    lineWidth: 0,
    ...(isAmbiguous && { defaultKeyType: 'PLAIN', defaultStringType: 'QUOTE_DOUBLE' }),
  }).trimEnd();
}

/** The spec of a run that writes to a folder. */
export function specIn(run: ConfiguredRun, runDir: string, overrides: object = {}): Promise<RunSpec> {
  const url = run.cluster?.url ?? process.env[REDIS_VARIABLE];
  if (run.cluster && !url)
    throw new UsageError(`the cluster needs its url, as a setting or in the variable ${REDIS_VARIABLE}`);
  return run.spec({
    cluster: run.cluster && { ...run.cluster, url },
    runDir,
    logCsv: true,
    ...overrides,
  });
}

/** The checks of `--dry-run`, which loads no language model, and leaves a cluster and its devices alone. */
export async function checkSpec(run: ConfiguredRun): Promise<void> {
  if (!run.loadsModel) await asUsage(async () => checkRun(await run.spec(run.cluster ? { device: 'cpu' } : {})));
}

/** Throws what would keep a run from starting once the one in `runDir` is removed. */
export function checkOverwrite(run: ConfiguredRun, runDir: string): Promise<void> {
  return asUsage(async () => {
    const spec = await specIn(run, runDir);
    await checkReplacement({ ...spec, runDir });
    await checkRun(spec, { withWorkers: true });
  });
}

/** Resolves to what `--json` prints. A run that finished no generation has no elite. */
export async function launch(run: ConfiguredRun, folder: string, resume: boolean): Promise<object> {
  const stop = new AbortController();
  let started = false;
  void stopSignal().then(() => {
    if (!started) exit(EXIT.interrupted);
    printStatus('stopping, and saving the last finished generation. Press Ctrl-C again to quit at once');
    stop.abort();
  });
  let settings: RunInfo['config'] = {};
  const history: GenerationRecord[] = [];
  const configWriter: Logger = {
    async start(info) {
      started = true;
      settings = info.config;
      for (const record of info.history) history.push(record);
      const text = [HEADER, yamlOf({ document: withRelativePaths(run.document, folder) }), '\n'];
      // A crash between these must not leave a difference that looks like an edit.
      await rm(join(folder, USED_CONFIG_FILE), { force: true });
      for (const name of [CONFIG_FILE, USED_CONFIG_FILE]) await writeAtomically(join(folder, name), text);
    },
    generation: (record) => void history.push(record),
    async end() {
      const document = started && scheduleConfig(withRelativePaths(run.document, folder), settings, history);
      if (document) await writeAtomically(join(folder, SCHEDULE_FILE), [SCHEDULE_HEADER, yamlOf({ document }), '\n']);
    },
  };
  const goOn = `To go on: finch resume ${folder}`;
  const overrides = { resume: resume ? folder : undefined, signal: stop.signal, loggers: [configWriter] };
  const spec = await asUsage(() => specIn(run, folder, overrides));
  const { eliteFitness, steps, stopReason } = await runTraining(spec).catch((cause: unknown) => {
    if (!(cause instanceof TrainingError)) throw started ? cause : new UsageError(messageOf(cause), { cause });
    const trace = cause.stack?.replace(`${cause.name}: `, '') ?? cause.message;
    throw new Error(started ? `${trace}\n${goOn}` : trace, { cause });
  });

  const elite = eliteIn(folder);
  if (elite) printStatus(`the elite is ${elite}`);
  if (existsSync(join(folder, REPORT_FILE))) printStatus(`the report is ${join(folder, REPORT_FILE)}`);
  if (isInterruption(stopReason)) printStatus(stopReason === 'aborted' ? `interrupted. ${goOn}` : goOn);
  if (stopReason === 'aborted') process.exitCode = EXIT.interrupted;
  return {
    eliteFitness: Number.isFinite(eliteFitness) ? eliteFitness : null,
    elitePath: elite ? resolve(elite) : null,
    steps,
    stopReason,
    runDir: resolve(folder),
  };
}
