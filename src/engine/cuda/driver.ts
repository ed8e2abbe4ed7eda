// What the CUDA device needs of the driver and cuBLAS. Everything is queued on the thread's one stream.
import type { MatrixForm } from '../frozen.js';
import type { KernelName } from './kernels.js';

/** A row-major matrix, or a batch of them, as BLAS describes one. */
export interface BlasOperand {
  /** Whether it is stored as its transpose. */
  readonly isTransposed: boolean;
  /** The elements from one stored row to the next, and from one matrix of a batch to the next. */
  readonly leading: number;
  readonly stride: number;
}

/** c = a · b, or c += a · b, for a dense row-major c of [batch, m, n]. Its references are c, a and b. */
export interface Gemm {
  readonly batch: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly a: BlasOperand;
  readonly b: BlasOperand;
  /** Whether a and b are bfloat16. Sums and c are float32 either way. */
  readonly isBfloat16: boolean;
  readonly accumulates: boolean;
}

export interface KernelLaunch {
  readonly kernel: KernelName;
  readonly blocks: number;
  readonly params: readonly number[];
}

export type Command = KernelLaunch | Gemm;

export interface Driver {
  memory(): { free: number; total: number };
  /** An address, or undefined if there is not enough memory. */
  allocate(bytes: number): number | undefined;
  /** The address of a frozen matrix, row-major, or undefined if it does not fit. Threads share one copy of it. */
  shareMatrix(data: Float32Array, form: MatrixForm): number | undefined;
  /** Frees an allocation or a graph, or gives up this thread's share of a matrix. No queued work may need it. */
  dispose(handle: number): void;
  /** The source may be changed as soon as this returns. */
  upload(to: number, from: ArrayBufferView): void;
  /** The target is filled by the next `synchronize`. */
  download(to: ArrayBufferView, from: number): void;
  copy(to: number, from: number, bytes: number): void;
  zero(address: number, bytes: number): void;
  /** `status` is where a kernel reports a bad index. */
  issue(command: Command, addresses: readonly number[], status: number): void;
  /** Makes a graph of the commands that `issue` is given during `record`, and runs none of them. */
  capture(record: () => void): number;
  replay(graph: number): void;
  synchronize(): void;
}
