import { type Command, InvalidArgumentError } from 'commander';
import { messageOf, printable } from '../src/core/text.js';
import { warn } from '../src/core/warn.js';
import { asUsage, EXIT, UsageError } from './exit.js';

interface Flags {
  project?: string;
  entity?: string;
  timeout: number;
}

function secondsOf(text: string): number {
  if (Number(text) > 0 && Number(text) <= 86_400) return Number(text);
  throw new InvalidArgumentError('It must be a number of seconds, above 0 and at most 86400.');
}

async function prepare({ project, entity }: Flags) {
  const [{ parseOptions, z }, { wandbNameSchema }, { KEY_ADVICE, keyOf, serverOf }, { readSetting }, { WandbClient }] =
    await Promise.all([
      import('../src/core/options.js'),
      import('../src/training/spec/wandb-options.js'),
      import('../src/tracking/wandb/account.js'),
      import('../src/tracking/wandb/settings.js'),
      import('../src/tracking/wandb/client.js'),
    ]);
  return asUsage(() => {
    const names = z.object({ '--project': wandbNameSchema, '--entity': wandbNameSchema }).partial();
    parseOptions('sync', names, { '--project': project, '--entity': entity });
    const server = serverOf('sync');
    const key = keyOf('sync', server);
    if (!key) throw new Error(`sync: there is no W&B API key. ${KEY_ADVICE}`);
    return {
      client: new WandbClient(server, key),
      usualEntity: readSetting('sync', 'entity', wandbNameSchema),
    };
  });
}

async function sync(folder: string, flags: Flags): Promise<void> {
  const { findSpools, syncSpool } = await import('../src/tracking/wandb/sync.js');
  const paths = await findSpools(folder);
  if (paths.length === 0)
    throw new UsageError(`sync: there is no W&B spool in ${folder}. Give the folder of a run that had wb: true`);
  const { client, usualEntity } = await prepare(flags);
  for (const path of paths) {
    try {
      const { link, rows, sent } = await syncSpool(
        client,
        path,
        (run) => ({ ...run, project: flags.project ?? run.project, entity: flags.entity ?? run.entity ?? usualEntity }),
        1000 * flags.timeout,
      );
      console.log(printable(`${link}: sent ${sent} of ${rows} rows${sent < rows ? '; it had the others' : ''}`));
    } catch (error) {
      // The other runs may still go through.
      warn(messageOf(error));
      process.exitCode = EXIT.failed;
    }
  }
}

export function addSync(program: Command): void {
  program
    .command('sync')
    .description('Send a run that was logged offline, or during an outage, to Weights & Biases')
    .argument('<dir>', 'a run folder, or the wandb folder in it')
    .option('--project <name>', "in place of the run's own")
    .option('--entity <name>', "in place of the run's own")
    .option('--timeout <seconds>', 'how long to keep trying a server that takes nothing', secondsOf, 60)
    .addHelpText(
      'after',
      "\nThe key comes from WANDB_API_KEY or ~/.netrc, and the server from WANDB_BASE_URL or wandb's settings files.",
    )
    .action(sync);
}
