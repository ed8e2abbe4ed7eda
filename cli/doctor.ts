import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { cpus, totalmem } from 'node:os';
import { promisify } from 'node:util';
import type { Command } from 'commander';
import { messageOf } from '../src/core/text.js';
import { usableCores } from '../src/node/cores.js';
import { packageVersion } from '../src/storage/package.js';
import { EXIT } from './exit.js';

interface Finding {
  ok: boolean;
  detail: string;
}

const PACKAGES = ['gymnasium', 'pettingzoo', 'mpe2', 'ale-py', 'reasoning-gym'];
const PROBE = `
import sys
from importlib import metadata
def version(name):
    try: return name + " " + metadata.version(name)
    except metadata.PackageNotFoundError: return "no " + name
if sys.version_info < (3, 9): sys.exit("it is older than 3.9")
print(sys.version.split()[0] + " at " + sys.executable + ", with " + ", ".join(map(version, sys.argv[1:])))`;

async function kernels(): Promise<string> {
  const { jit, kernelInfo, tf } = await import('../src/engine/index.js');
  const square = tf.tensor2d([1, 2, 3, 4], [2, 2]);
  const [sum] = jit((x: typeof square) => tf.sum(tf.matMul(x, x)))(square).dataSync();
  const { build, instructions } = kernelInfo();
  if (sum !== 54) throw new Error(`the ${build} kernels gave a wrong result`);
  return `${build}, ${instructions}`;
}

async function gpu(device: 'cuda' | 'webgpu'): Promise<string> {
  const { openGpu } = await import('../src/engine/index.js');
  return (await openGpu(device)).description;
}

async function python(): Promise<string> {
  const { interpreter } = await import('../envs/python/child.js');
  try {
    return (await promisify(execFile)(interpreter(), ['-c', PROBE, ...PACKAGES], { timeout: 20_000 })).stdout.trim();
  } catch (error) {
    const reason =
      String(Reflect.get(error as object, 'stderr') ?? '')
        .trim()
        .split('\n')
        .at(-1) || 'it does not start';
    throw new Error(`${interpreter()}: ${reason}. Only Python environments need it; FINCH_PYTHON names another`);
  }
}

function cluster(): string {
  try {
    for (const name of ['bullmq', 'ioredis']) createRequire(import.meta.url).resolve(name);
  } catch {
    throw new Error('to train on several machines, run: npm install bullmq@6 ioredis@6');
  }
  return 'bullmq and ioredis are installed';
}

const CHECKS: Record<string, () => string | Promise<string>> = {
  finch: packageVersion,
  node: () => `${process.version} on ${process.platform} ${process.arch}`,
  cpu: () => `${cpus()[0]?.model.trim()}, ${usableCores()} cores, ${(totalmem() / 2 ** 30).toFixed(0)} GiB`,
  kernels,
  cuda: () => gpu('cuda'),
  webgpu: () => gpu('webgpu'),
  python,
  cluster,
};

async function examine({ json }: { json?: boolean }): Promise<void> {
  const findings: Record<string, Finding> = {};
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      findings[name] = { ok: true, detail: await check() };
    } catch (error) {
      findings[name] = { ok: false, detail: messageOf(error) };
    }
  }
  const lines = Object.entries(findings).map(
    ([name, { ok, detail }]) => `${name.padEnd(8)} ${ok ? '' : 'not available: '}${detail}`,
  );
  // Only the kernels are required.
  if (!findings.kernels.ok) process.exitCode = EXIT.failed;
  process.stdout.write(`${json ? JSON.stringify(findings) : lines.join('\n')}\n`);
}

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description('Show the kernels, devices and Python that Finch would use')
    .option('--json', 'print them as one object')
    .action(examine);
}
