import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { BoundedCache, compile, type Operands, type Program, type Tensor, withKernelThreads } from '../engine/index.js';
import type { ModelData } from './model/data.js';
import { loadTokenizer, type Tokenizer } from './model/tokenizer.js';

type Numbers = Float32Array | Int32Array;

/** A compiled function, bound to a model. Write `inputs`, call `run`, read `outputs`. */
export interface Pass {
  readonly inputs: Readonly<Record<string, Numbers>>;
  readonly outputs: Readonly<Record<string, Numbers>>;
  run(): void;
}

/** What a run shares among its jobs. */
export interface Pacing {
  /** How many jobs are using the cores. */
  readonly running: number;
  /** Throws if the work is to stop. */
  pulse(): unknown;
}

const PROGRAMS = 64;

/** The least of 1, 2, 3, 4, 6, 8, 12… that holds `size`. Each needs a trace, and padding costs little. */
export function bucket(size: number): number {
  const power = 2 ** Math.ceil(Math.log2(size));
  return size <= 0.75 * power ? 0.75 * power : power;
}

/** A model on one thread: its shared weights, and the programs that were traced for it. */
export class Runtime {
  private readonly programs = new BoundedCache<Program>(PROGRAMS);
  private readonly weights: Record<string, Float32Array>;
  private readonly cores = availableParallelism();
  private loading: Promise<Tokenizer> | undefined;

  constructor(
    readonly model: ModelData,
    private readonly pacing?: Pacing,
  ) {
    const matrices = Object.entries(model.matrices).map(([name, { data }]) => [name, data]);
    this.weights = { ...model.vectors, ...Object.fromEntries(matrices) };
  }

  /** On first use, since a worker needs it only for stop strings. */
  tokenizer(): Promise<Tokenizer> {
    this.loading ??= loadTokenizer(this.model.folder);
    return this.loading;
  }

  /** Between passes: gives messages, signals and timers their turn. */
  async pause(): Promise<void> {
    await setImmediate();
    this.pacing?.pulse();
  }

  /** `key` must name all that `build` depends on. An input that `arrays` lacks gets an array of its own. */
  bind(key: string, build: (operands: Operands) => Record<string, Tensor>, arrays: Record<string, Numbers> = {}): Pass {
    const program = this.programs.get(key, () => compile(build));
    const inputs: Record<string, Numbers> = {};
    for (const [name, { kind, shape, dtype }] of program.operands) {
      if (kind !== 'input') continue;
      const size = shape.reduce((product, side) => product * side, 1);
      inputs[name] = arrays[name] ?? new (dtype === 'int32' ? Int32Array : Float32Array)(size);
    }
    const binding = program.bind({ ...this.weights, ...arrays, ...inputs });
    // Asked afresh on each run, so that the last job of a generation takes the cores that the others have left.
    const threads = (): number => Math.max(1, Math.floor(this.cores / (this.pacing?.running || 1)));
    return {
      inputs,
      outputs: binding.outputs as Pass['outputs'],
      run: () => withKernelThreads(threads(), binding.run),
    };
  }
}
