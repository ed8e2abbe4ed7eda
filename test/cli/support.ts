import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { argumentEntries } from '#cli/config/read.js';
import { specIn } from '#cli/runs/launch.js';
import { openRun } from '#cli/runs/open.js';
import { runTraining } from '#src/training/run.js';
import { ROOT, runNode, scratch } from '../support/helpers.js';

export const finch = (args, options = {}) => runNode([join(ROOT, 'dist/cli/main.js'), ...args], options);

/** Writes files into a new folder, and gives the path of the first. */
export function written(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, Object.keys(files)[0]);
}

export const runOf = async (text, settings = [], files = {}) =>
  openRun(written({ 'run.yaml': text, ...files }), argumentEntries(settings));

/** A config as `--dry-run` prints it. */
export const resolved = async (...args) => (await runOf(...args)).document;

export const trained = async (run, folder = undefined, resume = false) =>
  runTraining(
    await (folder ? specIn(run, folder, { resume: resume ? folder : undefined }) : run.spec({ report: false })),
  );
