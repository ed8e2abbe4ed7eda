import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { Side } from './rows.js';

const TIME_LIMIT_MS = 300_000;

export interface SampleOptions {
  cores: number;
  seed: number;
  /** The interpreter that has the peers. Only a Python side or a bridged one needs it. */
  python?: string;
  pinnable: number[] | null;
}

/** Takes one sample of a side in a fresh process. */
export function takeSample(side: Side, options: SampleOptions): number {
  return takeSamples(side, options)[0];
}

/** Like `takeSample`, for a function that returns several numbers. */
export function takeSamples(side: Side, { cores, seed, python, pinnable }: SampleOptions): number[] {
  const [interpreter, script] =
    side.runtime === 'node' ? [process.execPath, 'finch/sample.mjs'] : [python, 'peers/sample.py'];
  if (!interpreter || (side.bridged && !python)) throw new Error(`${side.label} needs Python.`);
  const [command, ...args] = [
    ...(pinnable ? ['taskset', '-c', pinnable.slice(0, cores).join(',')] : []),
    interpreter,
    fileURLToPath(new URL(script, import.meta.url)),
    side.module,
    side.call,
    JSON.stringify({ ...side.settings, seed }),
  ];
  const { status, signal, error, stdout, stderr } = spawnSync(command, args, {
    env: { ...environment(cores), ...(side.bridged && { FINCH_PYTHON: python }) },
    encoding: 'utf8',
    timeout: TIME_LIMIT_MS,
    maxBuffer: 2 ** 26,
  });
  const values = (stdout?.trim().split('\n').at(-1) ?? '').split(',').map(Number);
  if (status !== 0 || !values.every((value) => Number.isFinite(value) && value > 0)) {
    const cause = error?.message ?? signal ?? (status === 0 ? 'no positive number printed' : `exit status ${status}`);
    throw new Error(`${side.label} failed in ${side.module}.${side.call} (${cause}).\n${stderr?.slice(-4000) ?? ''}`);
  }
  return values;
}

function environment(cores: number): NodeJS.ProcessEnv {
  // Some hosts set these to hold OpenBLAS to an older, slower kernel, which would handicap the peers.
  const { OPENBLAS_CORETYPE: _kernel, OPENBLAS_L2_SIZE: _cache, ...inherited } = process.env;
  const threads = String(cores);
  return {
    ...inherited,
    OMP_NUM_THREADS: threads,
    MKL_NUM_THREADS: threads,
    OPENBLAS_NUM_THREADS: threads,
    VECLIB_MAXIMUM_THREADS: threads,
    PJRT_NPROC: threads,
    XLA_FLAGS: `--xla_cpu_multi_thread_eigen=${cores > 1}`,
    JAX_PLATFORMS: 'cpu',
  };
}
