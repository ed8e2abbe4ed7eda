// Runs a recipe as the command does: in a folder, until it ends or is interrupted.

import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { messageOf } from '../../src/core/text.js';
import { temporaryName, writeAtomically } from '../../src/storage/files.js';
import { REPORT_FILE } from '../../src/storage/run-folder.js';
import { openTrackers } from '../../src/tracking/trackers.js';
import { planFiles } from '../../src/training/outputs.js';
import { type StopReason, TrainingError } from '../../src/training/run-state.js';
import { asUsage, EXIT, stopSignal, UsageError } from '../exit.js';
import { say } from '../output.js';
import { CONFIG_FILE, MARK } from './folder.js';
import type { Recipe } from './recipe.js';

const HEADER = `${MARK} finch resume takes the members, with their hyperparameters and
# networks, from the checkpoint: to change those, train from a copy of this file.
`;

/** What `--json` prints. A run that finished no generation has no elite. */
interface Outcome {
  eliteFitness: number | null;
  elitePath: string | null;
  steps: number;
  stopReason: StopReason;
  runDir: string;
}

export function yamlOf({ document }: Recipe): string {
  // Quotes keep a user's "None" or "1_000" from being read back as Python's.
  const isAmbiguous = /"(None|inf|[+-]?\d+(_\d+)+(\.\d*)?)"/i.test(JSON.stringify(document));
  return stringify(document, {
    aliasDuplicateObjects: false,
    lineWidth: 0,
    ...(isAmbiguous && { defaultKeyType: 'PLAIN', defaultStringType: 'QUOTE_DOUBLE' }),
  }).trimEnd();
}

/** Takes a run through all the library's checks, and stops it before its first step. Nothing is written. */
export async function check(recipe: Recipe, { local = false } = {}): Promise<void> {
  const stop = new AbortController();
  const logger = { start: () => stop.abort(), generation() {} };
  await asUsage(() => recipe.train({ folder: undefined, resume: false, signal: stop.signal, logger, local }));
}

/** Takes the files and the trackers through their checks, as if the run in `folder` were gone. Nothing is written. */
export async function checkOutputs({ tracking, elite }: Recipe, folder: string): Promise<void> {
  await asUsage(async () => {
    await planFiles('tracking', { ...tracking, runDir: folder, saveElite: true, logCsv: true }, elite);
    await openTrackers('tracking', { ...tracking, runDir: temporaryName(folder, 'run') });
  });
}

export async function conduct(recipe: Recipe, folder: string, resume: boolean): Promise<Outcome> {
  const stop = new AbortController();
  let started = false;
  void stopSignal().then(() => {
    if (!started) process.exit(EXIT.interrupted);
    say('stopping, and saving the last finished generation. Press Ctrl-C again to quit at once');
    stop.abort();
  });
  const logger = {
    start(): Promise<void> {
      started = true;
      return writeAtomically(join(folder, CONFIG_FILE), [HEADER, yamlOf(recipe), '\n']);
    },
    generation() {},
  };
  const goOn = `To go on: finch resume ${folder}`;
  const result = await recipe.train({ folder, resume, signal: stop.signal, logger }).catch((cause: unknown) => {
    if (!(cause instanceof TrainingError)) throw started ? cause : new UsageError(messageOf(cause), { cause });
    const trace = cause.stack?.replace(`${cause.name}: `, '') ?? cause.message;
    throw new Error(started ? `${trace}\n${goOn}` : trace, { cause });
  });

  const { eliteFitness, steps, stopReason } = result;
  const elite = join(folder, recipe.elite);
  const hasElite = existsSync(elite);
  if (hasElite) say(`the elite is ${elite}`);
  if (existsSync(join(folder, REPORT_FILE))) say(`the report is ${join(folder, REPORT_FILE)}`);
  if (stopReason === 'aborted') {
    say(`interrupted. ${goOn}`);
    process.exitCode = EXIT.interrupted;
  }
  return {
    eliteFitness: Number.isFinite(eliteFitness) ? eliteFitness : null,
    elitePath: hasElite ? resolve(elite) : null,
    steps,
    stopReason,
    runDir: resolve(folder),
  };
}
