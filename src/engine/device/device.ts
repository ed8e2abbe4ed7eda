import type { Data } from '../instructions.js';
import type { Binding, Build, ProgramShapes } from '../program.js';

/** Two arrays that are tables of rows with `width` numbers each. They may be the same array. */
export interface TablePair {
  to: Float32Array;
  from: Float32Array;
  width: number;
}

/** One token to choose from a row of probabilities. Without `uniform`, a number in [0, 1), it is the likeliest. */
export interface Draw {
  row: number;
  /** 0 means no limit. */
  topK: number;
  topP: number;
  /** Whether the banned tokens may not be chosen. */
  bans: boolean;
  uniform: number | undefined;
}

export interface Drawn {
  token: number;
  probability: number;
}

/**
 * Where programs run: the CPU or a GPU. A GPU holds a copy of each array that is bound as state or weights, and the
 * array is then a handle to that copy. Runs only queue work: arrays and outputs change when `sync` has read them back.
 * On the CPU an array is its own copy and a run finishes before it returns, so code that is written for a GPU works too.
 */
export interface ComputeDevice<P extends ProgramShapes = ProgramShapes> {
  /** Devices of one kind can run each other's programs. */
  readonly kind: 'cpu' | 'cuda' | 'tfjs';
  /** The device's memory, where it is known and Finch plans its use. */
  readonly memoryBytes?: number;
  /** How many outputs and callbacks are waiting for `sync`. */
  readonly backlog: number;
  compile(build: Build): P;
  /** With `keepOutputs`, the outputs stay on the device, and their arrays are handles. */
  bind(program: P, build: Build, arrays: Record<string, Data>, keepOutputs: boolean): Binding;
  /**
   * Where a device can be waited for: binds a program so that a run has finished when it returns. It reads weights from
   * the device, and the other operands from their arrays.
   */
  bindBlocking?(program: P, arrays: Record<string, Data>): Binding;
  /** An array of zeros that lives on the device. */
  allocate(length: number): Float32Array;
  /** Copies the listed rows of each table to consecutive rows from `first` on. Within one array, they must ascend. */
  copyRows(tables: readonly TablePair[], rows: ArrayLike<number>, first: number): void;
  /** Where a device can: chooses tokens from probabilities that a program left there. */
  sample?(probabilities: Float32Array, vocabulary: number, draws: readonly Draw[], banned: readonly number[]): Drawn[];
  /** Calls back when the outputs of the runs so far, and of no later one, are in their arrays. */
  onSync(callback: () => void): void;
  /** Reads back the queued outputs, and brings the given arrays up to date. Returns a promise if that takes a wait. */
  sync(arrays?: Iterable<Data>): Promise<void> | undefined;
  holds(array: Data): boolean;
  /** Frees the device's copies of these arrays. Changes that were not synced are lost. */
  release(arrays: Iterable<Data>): void;
  /** Frees all but the frozen matrices. */
  clear(): void;
  close(): void;
}

/** A GPU that this thread has opened. */
export interface Gpu {
  readonly description: string;
  /** False where a CPU stands in for the GPU. */
  readonly isHardware: boolean;
  /** Its memory, where that is known. */
  readonly memoryBytes?: number;
  /** A device with copies of its own. */
  createDevice(): ComputeDevice;
}
