import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { lengthOf } from '../core/arrays.js';
import {
  BoundedCache,
  compile,
  type Device,
  type DeviceMemory,
  type Operands,
  openMemory,
  type Program,
  type Tensor,
  withKernelThreads,
} from '../engine/index.js';
import type { ModelData } from './model/data.js';
import { loadTokenizer, type Tokenizer } from './model/tokenizer.js';

type Numbers = Float32Array | Int32Array;

/** A compiled function, bound to a model. Write `inputs`, call `run`, and read `outputs` in `Runtime.afterwards`. */
export interface Pass {
  readonly inputs: Readonly<Record<string, Numbers>>;
  readonly outputs: Readonly<Record<string, Numbers>>;
  run(): void;
}

/** What a run shares among its jobs. */
interface Pacing {
  /** How many jobs are using the cores. */
  readonly running: number;
  /** Throws if the work is to stop. */
  yieldOrStop(): unknown;
}

const PROGRAMS = 64;

const abandoned = new FinalizationRegistry<DeviceMemory>((device) => device.close());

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
  private readonly twins = new Map<Device, Promise<Runtime>>();
  private loading: Promise<Tokenizer> | undefined;
  private users = 0;

  constructor(
    readonly model: ModelData,
    private readonly pacing?: Pacing,
    /** Where the passes run, if not on the CPU. */
    readonly device?: DeviceMemory,
  ) {
    const matrices = Object.entries(model.matrices).map(([name, { data }]) => [name, data]);
    this.weights = { ...model.vectors, ...Object.fromEntries(matrices) };
  }

  /** Runs `work` on a device. The frozen weights stay there for the next call, and nothing else does. */
  async on<T>(name: Device, work: (runtime: Runtime) => Promise<T>): Promise<T> {
    if (name === 'cpu') return work(this);
    const opening = this.twins.get(name) ?? this.openTwin(name);
    this.twins.set(name, opening);
    const twin = await opening;
    twin.users++;
    try {
      return await work(twin);
    } finally {
      if (--twin.users === 0) twin.device?.clear();
    }
  }

  /** Frees what it has on devices. */
  async close(): Promise<void> {
    for (const twin of await Promise.allSettled(this.twins.values()))
      if (twin.status === 'fulfilled') twin.value.device?.close();
  }

  /** Calls back when the outputs of the passes so far are there: at once or, on a device, during `settle`. */
  onSync(callback: () => void): void {
    if (this.device) this.device.onSync(callback);
    else callback();
  }

  async sync(): Promise<void> {
    await this.device?.sync();
  }

  /** On first use, since a worker needs it only for stop strings. */
  tokenizer(): Promise<Tokenizer> {
    this.loading ??= loadTokenizer(this.model.folder);
    return this.loading;
  }

  /** Between passes: gives messages, signals and timers their turn. */
  async pause(): Promise<void> {
    await setImmediate();
    this.pacing?.yieldOrStop();
  }

  /** `key` must name all that `build` depends on. An input that `arrays` lacks gets an array of its own. With `keepOutputs`, a device does not read them back. */
  bind(
    key: string,
    build: (operands: Operands) => Record<string, Tensor>,
    arrays: Record<string, Numbers> = {},
    keepOutputs = false,
  ): Pass {
    const program = this.programs.get(key, () => compile(build));
    const inputs: Record<string, Numbers> = {};
    for (const [name, { kind, shape, dtype }] of program.operands) {
      if (kind !== 'input') continue;
      const size = lengthOf(shape);
      inputs[name] = arrays[name] ?? new (dtype === 'int32' ? Int32Array : Float32Array)(size);
    }
    const all = { ...this.weights, ...arrays, ...inputs };
    const binding = this.device ? this.device.bind(program, build, all, keepOutputs) : program.bind(all);
    // Asked afresh on each run, so that the last job of a generation takes the cores that the others have left.
    const threads = (): number => Math.max(1, Math.floor(this.cores / (this.pacing?.running || 1)));
    return {
      inputs,
      outputs: binding.outputs as Pass['outputs'],
      run: () => withKernelThreads(threads(), binding.run),
    };
  }

  private async openTwin(name: Device): Promise<Runtime> {
    const device = (await openMemory(name)) as DeviceMemory;
    const twin = new Runtime(this.model, this.pacing, device);
    twin.loading = this.loading;
    abandoned.register(this, device);
    return twin;
  }
}
