import { platform } from '../core/platform.js';
import {
  Binder,
  BoundedCache,
  type ComputeDevice,
  cpu,
  type Device,
  type Operands,
  openDevice,
  type Tensor,
  withKernelThreads,
} from '../engine/index.js';
import type { ModelData } from './model/data.js';
import { loadTokenizer, type Tokenizer } from './model/tokenizer.js';

type NumberArray = Float32Array | Int32Array;

/** One compiled pass through a model. Write `inputs`, call `run`, and read `outputs` in `Runtime.onSync`. */
export interface Pass {
  readonly inputs: Readonly<Record<string, NumberArray>>;
  readonly outputs: Readonly<Record<string, NumberArray>>;
  run(): void;
}

/** The part of a run's control block that a job's runtime reads. */
interface JobControl {
  /** How many jobs are sharing the cores. */
  readonly running: number;
  /** Throws if the run is to stop. */
  yieldOrStop(): unknown;
}

const MAX_CACHED_PROGRAMS = 64;

/** Frees the device memory of a runtime that is garbage-collected without `close`. */
const closeOnCollection = new FinalizationRegistry<ComputeDevice>((device) => device.close());

/**
 * Rounds `size` up to one of 1, 2, 3, 4, 6, 8, 12… Each distinct size needs a trace, while padding costs little. Past
 * 1,024, where its memory matters, there are eight sizes to each doubling.
 */
export function bucket(size: number): number {
  const power = 2 ** Math.ceil(Math.log2(size));
  if (size > 1024) return Math.ceil((16 * size) / power) * (power / 16);
  return size <= 0.75 * power ? 0.75 * power : power;
}

/** Runs a model on one thread. It holds the model's shared weights, and the programs that were compiled for it. */
export class Runtime {
  private readonly binder: Binder;
  private readonly weights: Record<string, Float32Array>;
  private readonly cores = platform.get().cores();
  private readonly deviceRuntimes = new Map<Device, Promise<Runtime>>();
  private loadingTokenizer: Promise<Tokenizer> | undefined;
  /** For a device's runtime: how many calls of `on` are using it. */
  private activeCalls = 0;

  constructor(
    readonly model: ModelData,
    private readonly control?: JobControl,
    /** Where the passes run. */
    readonly device: ComputeDevice = cpu,
  ) {
    this.binder = new Binder(new BoundedCache(MAX_CACHED_PROGRAMS), device);
    const matrices = Object.entries(model.matrices).map(([name, { data }]) => [name, data]);
    this.weights = { ...model.vectors, ...Object.fromEntries(matrices) };
  }

  /**
   * Calls `work` with a runtime on the named device. Afterwards only the frozen weights stay there, for the next call.
   */
  async on<T>(name: Device, work: (runtime: Runtime) => Promise<T>): Promise<T> {
    if (name === 'cpu') return work(this);
    const opening = this.deviceRuntimes.get(name) ?? this.openDeviceRuntime(name);
    this.deviceRuntimes.set(name, opening);
    const runtime = await opening;
    runtime.activeCalls++;
    try {
      return await work(runtime);
    } finally {
      if (--runtime.activeCalls === 0) runtime.device.clear();
    }
  }

  /** Frees the device memory that calls of `on` have left in use. */
  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.deviceRuntimes.values()))
      if (opened.status === 'fulfilled') opened.value.device.close();
  }

  /** Calls back when the outputs of the passes so far can be read. */
  onSync(callback: () => void): void {
    this.device.onSync(callback);
  }

  async sync(): Promise<void> {
    await this.device.sync();
  }

  /** The tokenizer is loaded on first use, since a worker needs it only for stop strings. */
  tokenizer(): Promise<Tokenizer> {
    this.loadingTokenizer ??= loadTokenizer(this.model.folder);
    return this.loadingTokenizer;
  }

  /** Call between passes, to let messages, signals and timers run. Throws if the run is to stop. */
  async pause(): Promise<void> {
    await platform.get().nextTurn();
    this.control?.yieldOrStop();
  }

  /** `Binder.bind`, with the model's weights and `arrays` as the operands of those names. */
  bind(
    key: string,
    build: (operands: Operands) => Record<string, Tensor>,
    arrays: Record<string, NumberArray> = {},
    keepOutputs = false,
  ): Pass {
    const { inputs, outputs, run } = this.binder.bind(
      key,
      build,
      (name) => arrays[name] ?? this.weights[name],
      keepOutputs,
    );
    // Computed on each run, so that the last job of a generation takes the cores that the finished jobs have freed.
    const threads = (): number => Math.max(1, Math.floor(this.cores / (this.control?.running || 1)));
    return { inputs, outputs, run: () => withKernelThreads(threads(), run) } as Pass;
  }

  private async openDeviceRuntime(name: Device): Promise<Runtime> {
    const device = await openDevice(name);
    const runtime = new Runtime(this.model, this.control, device);
    runtime.loadingTokenizer = this.loadingTokenizer;
    closeOnCollection.register(this, device);
    return runtime;
  }
}
