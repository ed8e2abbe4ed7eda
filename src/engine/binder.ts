import { lengthOf } from '../core/arrays.js';
import type { BoundedCache } from './cache.js';
import { cpu } from './device/cpu.js';
import type { ComputeDevice } from './device/device.js';
import { ARRAY_TYPES, type Data } from './instructions.js';
import type { Binding, Build, OperandSpec, ProgramShapes } from './program.js';

/** A compiled program with its arrays. Write `inputs`, call `run`, and read `outputs` in the device's `onSync`. */
export interface BoundProgram extends Binding {
  readonly program: ProgramShapes;
  /** The array of each operand, by name. */
  readonly arrays: Record<string, Data>;
  /** The array of each input and state, by operand name. */
  readonly inputs: Readonly<Record<string, Data>>;
}

/** The caller's array for an operand. An input or a state for which it returns undefined gets a new array of zeros. */
export type ArraySupplier = (name: string, spec: OperandSpec) => Data | undefined;

/** Compiles functions, caches the programs by key, and binds them to arrays on one device. */
export class Binder {
  constructor(
    /** Binders that share a cache must mean the same function by the same key. */
    private readonly programs: BoundedCache<ProgramShapes>,
    readonly device: ComputeDevice = cpu,
  ) {}

  /** Compiles `build` unless `key` is cached, so `key` must name everything that `build` depends on. */
  program(key: string, build: Build): ProgramShapes {
    return this.programs.get(`${this.device.kind} ${key}`, () => this.device.compile(build));
  }

  /** With `keepOutputs`, the outputs stay on the device and are not read back. */
  bind(key: string, build: Build, supply: ArraySupplier, keepOutputs = false): BoundProgram {
    const program = this.program(key, build);
    const arrays: Record<string, Data> = {};
    const inputs: Record<string, Data> = {};
    for (const [name, spec] of program.operands) {
      const supplied = supply(name, spec);
      if (spec.kind !== 'weights')
        arrays[name] = inputs[name] = supplied ?? new ARRAY_TYPES[spec.dtype](lengthOf(spec.shape));
      else if (supplied) arrays[name] = supplied;
    }
    const { outputs, run } = this.device.bind(program, build, arrays, keepOutputs);
    return { program, arrays, inputs, outputs, run };
  }
}
