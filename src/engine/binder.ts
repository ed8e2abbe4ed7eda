import { lengthOf } from '../core/arrays.js';
import type { BoundedCache } from './cache.js';
import { compile } from './compile.js';
import type { DeviceMemory } from './device/memory.js';
import { ARRAY_TYPES, type Data } from './instructions.js';
import type { Binding, Build, OperandSpec, Program } from './program.js';

/** A compiled program with its arrays. Write `inputs`, call `run`, and read `outputs` in `Binder.onSync`. */
export interface BoundProgram extends Binding {
  readonly program: Program;
  /** The array of each input and state, by operand name. */
  readonly inputs: Readonly<Record<string, Data>>;
}

/** The caller's array for an operand. An input or a state for which it returns undefined gets a new array of zeros. */
export type ArraySupplier = (name: string, spec: OperandSpec) => Data | undefined;

/**
 * Compiles functions, caches the programs by key, and binds them to arrays, either on the CPU or on one device. On the
 * CPU a run finishes before it returns. On a device it only queues work, whose results `sync` reads back. Code that
 * reads outputs in `onSync` works in both places.
 */
export class Binder {
  constructor(
    /** Binders that share a cache must mean the same function by the same key. */
    private readonly programs: BoundedCache<Program>,
    /** Where the programs run. Undefined for the CPU. */
    readonly device?: DeviceMemory,
  ) {}

  /**
   * Compiles `build` unless `key` is cached, so `key` must name everything that `build` depends on. With `keepOutputs`,
   * the outputs stay on the device and are not read back.
   */
  bind(key: string, build: Build, supply: ArraySupplier, keepOutputs = false): BoundProgram {
    const program = this.programs.get(key, () => compile(build));
    const arrays: Record<string, Data> = {};
    const inputs: Record<string, Data> = {};
    for (const [name, spec] of program.operands) {
      const supplied = supply(name, spec);
      if (spec.kind !== 'weights')
        arrays[name] = inputs[name] = supplied ?? new ARRAY_TYPES[spec.dtype](lengthOf(spec.shape));
      else if (supplied) arrays[name] = supplied;
    }
    const { outputs, run } = this.device ? this.device.bind(program, build, arrays, keepOutputs) : program.bind(arrays);
    return { program, inputs, outputs, run };
  }

  /** Calls back when the outputs of the runs so far are in their arrays: at once on the CPU, in `sync` on a device. */
  onSync(callback: () => void): void {
    if (this.device) this.device.onSync(callback);
    else callback();
  }

  /** Reads back the queued outputs, and the current values of `arrays`. On the CPU there is nothing to wait for. */
  sync(arrays?: Iterable<Data>): Promise<void> | undefined {
    return this.device?.sync(arrays);
  }
}
