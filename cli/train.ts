import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, parse } from 'node:path';
import type { Command } from 'commander';
import { foldName, suggest } from '../src/core/text.js';
import { PACKAGE } from '../src/storage/package.js';
import { asUsage, UsageError } from './exit.js';
import { printStatus, reserveOutput } from './output.js';
import {
  assertFree,
  CONFIG_FILE,
  hasOwnConfig,
  hasResults,
  isRunFolder,
  latestCheckpointIn,
  RunFolder,
} from './runs/folder.js';

const SHIPPED = join(PACKAGE, '..', 'configs');

const shippedNames = (): string[] =>
  readdirSync(SHIPPED)
    .filter((name) => name.endsWith('.yaml'))
    .map((name) => parse(name).name);

function findConfig(given: string): string {
  const stat = statSync(given, { throwIfNoEntry: false });
  if (stat && !stat.isDirectory()) return given;
  const shipped = shippedNames().find((name) => foldName(name) === foldName(given));
  if (shipped) return join(SHIPPED, `${shipped}.yaml`);
  if (stat)
    throw new UsageError(`${given} is a folder. Give a config file, or go on with a run: finch resume ${given}`);
  throw new UsageError(
    `there is no file ${given}, and no such config comes with Finch. ${suggest(parse(given).name, shippedNames())}`,
  );
}

/** The modules that only `train` and `resume` need, which `--help` should not wait for. */
async function load() {
  const modules = await Promise.all([import('./config/read.js'), import('./runs/open.js'), import('./runs/launch.js')]);
  const [{ argumentEntries }, { withRun }, launching] = modules;
  return { withRun, entriesOf: (settings: string[]) => asUsage(() => argumentEntries(settings)), ...launching };
}

interface Flags {
  out?: string;
  overwrite?: boolean;
  json?: boolean;
  dryRun?: boolean;
}

async function train(
  config: string,
  settings: string[],
  { out, overwrite = false, json, dryRun }: Flags,
): Promise<void> {
  const print = reserveOutput();
  const file = findConfig(config);
  if (overwrite && out === undefined) throw new UsageError('--overwrite needs --out, to say which run to replace');
  if (out === '') throw new UsageError('--out must name a folder');
  if (out !== undefined) await assertFree(out, overwrite);
  const { withRun, entriesOf, checkSpec, checkOverwrite, launch, yamlOf } = await load();
  await withRun(file, await entriesOf(settings), async (run) => {
    if (dryRun) {
      await checkSpec(run);
      return print(
        json ? JSON.stringify(run.document, (_, value) => (value === Infinity ? 'inf' : value)) : yamlOf(run),
      );
    }
    const folder = out === undefined ? RunFolder.next(parse(file).name) : RunFolder.claim(out);
    if (overwrite && isRunFolder(folder.path)) {
      // The old run is removed only once the new one is known to start.
      await checkOverwrite(run, folder.path);
      folder.clear(run.document);
    }
    printStatus(`training in ${folder.path}`);
    const summary = await launch(run, folder.path, false);
    if (json) print(JSON.stringify(summary));
  });
}

async function resume(path: string, settings: string[], { json }: Flags): Promise<void> {
  const print = reserveOutput();
  const file = join(path, CONFIG_FILE);
  const anew = `To start anew there: finch train CONFIG --out ${path}${(await hasResults(path)) ? ' --overwrite' : ''}`;
  if (!existsSync(file)) throw new UsageError(`${path} is no run of finch train: it has no ${CONFIG_FILE}. ${anew}`);
  // A run that failed before its first checkpoint starts from the beginning.
  const hasCheckpoint = existsSync(latestCheckpointIn(path));
  if (!hasCheckpoint && (!hasOwnConfig(path) || (await hasResults(path))))
    throw new UsageError(`${path} has no checkpoint to go on from. ${anew}`);
  const { withRun, entriesOf, launch } = await load();
  const overrides = await entriesOf(settings);
  const edits = await (await import('./runs/edits.js')).editsIn(path);
  (await import('./config/resolve.js')).assertResumable([...edits, ...overrides]);
  const summary = await withRun(file, overrides, (run) => launch(run, RunFolder.claim(path).path, hasCheckpoint));
  if (json) print(JSON.stringify(summary));
}

const JSON_HELP = 'print the result on standard output, as one object';

export function addTrain(program: Command): void {
  program
    .command('train')
    .description("Train and evolve a population from a config file, Finch's or AgileRL's")
    .argument('<config>', 'a YAML or JSON file, or the name of one that comes with Finch')
    .argument('[key=value...]', 'settings to lay over it, such as training.pop_size=8')
    .option('--out <dir>', 'the run folder (default: a new one under runs/)')
    .option('--overwrite', 'replace the run that is in that folder')
    .option('--dry-run', 'check the config, and print it with its defaults')
    .option('--json', JSON_HELP)
    .addHelpText(
      'after',
      () => `\nConfigs that come with Finch:\n  ${shippedNames().join(' ')}

Examples:
  finch train ppo
  finch train dqn environment.name=Acrobot-v1 training.target_score=-90
  finch train ppo environment.name=./my-game.ts --out runs/game`,
    )
    .action(train);
}

export function addResume(program: Command): void {
  program
    .command('resume')
    .description('Go on with a run that was stopped, or extend one')
    .argument('<dir>', 'the run folder')
    .argument('[key=value...]', 'settings to change, such as training.total_steps=800000')
    .option('--json', JSON_HELP)
    .action(resume);
}
