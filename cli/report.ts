import { join } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../src/core/text.js';
import { REPORT_FILE } from '../src/storage/run-folder.js';
import { UsageError } from './exit.js';

interface Flags {
  out?: string;
  checkpoints?: string;
}

async function report(folder: string, { out = join(folder, REPORT_FILE), checkpoints }: Flags): Promise<void> {
  // Requiring this extension also keeps a mistyped --out from replacing one of the run's own files.
  if (!/\.html?$/i.test(out)) throw new UsageError(`--out must name an .html file, got ${out}`);
  const [{ NoRunError, readRunFolder }, { ReportFile }] = await Promise.all([
    import('../src/node/report/from-folder.js'),
    import('../src/tracking/report/html.js'),
  ]);
  const contents = await readRunFolder(folder, checkpoints).catch((error: unknown) => {
    throw error instanceof NoRunError ? new UsageError(messageOf(error)) : error;
  });
  await (await ReportFile.open(out)).write(contents);
  console.log(out);
}

export function addReport(program: Command): void {
  program
    .command('report')
    .description('Make the HTML report of a run, finished or not, and print its path')
    .argument('<dir>', 'the run folder')
    .option('--out <file>', `where to write it (default: ${REPORT_FILE} in the run folder)`)
    .option('--checkpoints <dir>', "the run's checkpoints, if they are not in the run folder")
    .action(report);
}
