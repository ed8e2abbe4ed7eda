import { join } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../src/core/text.js';
import { REPORT_FILE } from '../src/storage/run-folder.js';
import { UsageError } from './exit.js';

interface Flags {
  out?: string;
  checkpoints?: string;
}

const COMPARISON_FILE = 'comparison.html';

async function writeOne(folder: string, out: string, checkpoints: string | undefined): Promise<void> {
  const [{ readRunFolder }, { ReportFile }] = await Promise.all([
    import('../src/node/report/from-folder.js'),
    import('../src/tracking/report/html.js'),
  ]);
  const contents = await readRunFolder(folder, checkpoints);
  await (await ReportFile.open(out)).write(contents);
}

async function writeComparison(folders: string[], out: string): Promise<void> {
  const [{ readComparedRuns }, { optionsIn }, { comparisonOf }, { ReportFile }] = await Promise.all([
    import('../src/node/report/compared-runs.js'),
    import('./runs/compared-options.js'),
    import('../src/tracking/report/comparison.js'),
    import('../src/tracking/report/html.js'),
  ]);
  const comparison = comparisonOf(await readComparedRuns(folders, optionsIn));
  await (await ReportFile.open(out)).writeComparison(comparison);
}

async function report(folders: string[], flags: Flags): Promise<void> {
  const isOne = folders.length === 1;
  const { out = isOne ? join(folders[0], REPORT_FILE) : COMPARISON_FILE, checkpoints } = flags;
  // Requiring this extension also keeps a mistyped --out from replacing one of the run's own files.
  if (!/\.html?$/i.test(out)) throw new UsageError(`--out must name an .html file, got ${out}`);
  if (!isOne && checkpoints !== undefined)
    throw new UsageError(`--checkpoints belongs to one run, and ${folders.length} were given`);
  const { NoRunError } = await import('../src/node/report/from-folder.js');
  await (isOne ? writeOne(folders[0], out, checkpoints) : writeComparison(folders, out)).catch((error: unknown) => {
    throw error instanceof NoRunError ? new UsageError(messageOf(error)) : error;
  });
  console.log(out);
}

export function addReport(program: Command): void {
  program
    .command('report')
    .description('Make the HTML report of a run, finished or not, or one that compares several, and print its path')
    .argument('<dirs...>', 'the run folders')
    .option('--out <file>', `where to write it (default: ${REPORT_FILE} in the run folder, or ${COMPARISON_FILE} here)`)
    .option('--checkpoints <dir>', "the run's checkpoints, if they are not in the run folder")
    .action(report);
}
