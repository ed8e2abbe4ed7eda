import { Service } from '../core/service.js';
import { type Kernels, STATUS_BAD_INDEX } from './instructions.js';
import { wasmKernels } from './wasm.js';

/** Loads the fastest build of the kernels that the platform has. */
export const kernelLoader = new Service<() => Kernels>('Loading the kernels', wasmKernels);

let loaded: Kernels | undefined;
let threads = 1;

/** This thread's kernels, loaded on first use. */
export function kernels(): Kernels {
  loaded ??= kernelLoader.get()();
  return loaded;
}

/** The error that a plan's nonzero status stands for. */
export function errorOfStatus(status: number): Error {
  return new RangeError(
    status === STATUS_BAD_INDEX
      ? 'An index given to gather or pick is out of range, or a token has a bad target or parent.'
      : `There is not enough memory for this plan${kernels().build === 'wasm' ? '; WebAssembly has at most 4 GiB' : ''}.`,
  );
}

const LINE_FLOATS = 16;

/** A zeroed array that starts on a cache line. An unaligned one slows attention over a key-value cache by a quarter. */
export function alignedFloats(length: number): Float32Array {
  const oversized = new Float32Array(length + LINE_FLOATS);
  const start = (LINE_FLOATS - kernels().misalignment(oversized) / 4) % LINE_FLOATS;
  return oversized.subarray(start, start + length);
}

/** Which build of the kernels this thread uses, and with which instruction set. */
export function kernelInfo(): { build: 'native' | 'wasm'; instructions: string } {
  const { build, instructions } = kernels();
  return { build, instructions };
}

/**
 * Lets this thread split large kernels over `count` threads, itself included. Results keep the same bits.
 * The default is 1, which is all that WebAssembly ever uses.
 */
export function setKernelThreads(count: number): void {
  if (!Number.isInteger(count) || count < 1) {
    throw new RangeError(`The number of kernel threads must be a positive whole number, not ${count}.`);
  }
  kernels().setThreads(Math.min(count, 64));
  threads = count;
}

/** Runs a synchronous function with `count` kernel threads. Spare threads sleep, so changing the count is cheap. */
export function withKernelThreads<T>(count: number, f: () => T): T {
  const before = threads;
  setKernelThreads(count);
  try {
    return f();
  } finally {
    setKernelThreads(before);
  }
}
