import { realpathSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { withoutPasswords } from '../src/core/text.js';
import { usableCores } from '../src/node/cores.js';
import { EXIT, exit, stopSignal, UsageError } from './exit.js';
import { REDIS_VARIABLE, wholeNumber } from './flags.js';
import { printStatus } from './output.js';

const PYTHON_PACKAGES = ['gymnasium', 'ale_py', 'pettingzoo', 'mpe2'];

interface Flags {
  redis?: string;
  root: string;
  workers: number;
  allowPython?: string[];
}

function addPackage(name: string, before: string[] = []): string[] {
  if (/^[A-Za-z_]\w*$/.test(name)) return [...before, name];
  throw new InvalidArgumentError('It must be the name that a top-level package is imported as.');
}

async function work({ redis, root: folder, workers: threads, allowPython = [] }: Flags): Promise<void> {
  const { Address, redisUrlProblem } = await import('../src/cluster/address.js');
  if (!redis) throw new UsageError(`worker needs --redis URL, or the variable ${REDIS_VARIABLE}`);
  const problem = redisUrlProblem(redis);
  if (problem) throw new UsageError(`the Redis URL ${problem}`);
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new UsageError(`--root: there is no folder at ${withoutPasswords(folder)}`);
  // Users' code and Python processes would otherwise inherit the URL, and its password.
  delete process.env[REDIS_VARIABLE];

  const [{ ClusterWorker }, { buildVersion }, { runPoolsOn }] = await Promise.all([
    import('../src/cluster/worker.js'),
    import('../src/cluster/protocol.js'),
    import('../src/node/run/cluster-pool.js'),
  ]);
  const [address, root, name] = [new Address(redis), realpathSync(folder), `${hostname()}/${process.pid}`];
  const openPool = runPoolsOn({ name, threads, root, pythonPackages: [...PYTHON_PACKAGES, ...allowPython] });
  const stopped = stopSignal();
  const worker = await ClusterWorker.start({ address, name, threads, openPool, log: printStatus });
  printStatus(`worker ${name} is ready at ${address}. Threads: ${threads}. Root: ${root}. Version: ${buildVersion()}`);

  const signal = await stopped;
  await worker.close();
  // A connection to a server that is away may keep trying.
  exit(signal === 'SIGINT' ? EXIT.interrupted : EXIT.done);
}

export function addWorker(program: Command): void {
  program
    .command('worker')
    .description('Train the members of any run on a cluster, until stopped')
    .addOption(
      new Option('--redis <url>', 'redis://[[user]:password@]host[:port][/database], or rediss://').env(REDIS_VARIABLE),
    )
    .option('--root <dir>', "the folder that holds this machine's copy of your code", '.')
    .addOption(
      new Option('--workers <n>', 'how many members to train at once')
        .argParser(wholeNumber(1, 9999))
        .default(usableCores(), 'one per core'),
    )
    .option('--allow-python <package>', 'another installed Python package that jobs may name; repeatable', addPackage)
    .action(work);
}
