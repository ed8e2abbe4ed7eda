import type { Command, Driver, Gemm, KernelLaunch } from '../../../engine/cuda/driver.js';
import { CONSTANTS, KERNELS, type KernelName } from '../../../engine/cuda/kernels.js';
import type { MatrixForm } from '../../../engine/frozen.js';
import { cString, type Library, OUT } from './addon.js';

// The values of these are those of cuda.h, cublas_api.h and library_types.h.
const CUDA_ERROR_OUT_OF_MEMORY = 2;
const CU_STREAM_NON_BLOCKING = 1;
const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1;
const [CUDA_R_32F, CUDA_R_16BF] = [0, 14];
const CUBLAS_COMPUTE_32F = 68;
const CUBLAS_GEMM_DEFAULT = -1;

/** What NVIDIA recommends for Hopper. With a workspace of its own, cuBLAS allocates nothing inside a graph. */
const BLAS_WORKSPACE = 32 * 2 ** 20;
const [ZERO, ONE] = [Float32Array.of(0), Float32Array.of(1)];

const { MAX_REFS, MAX_PARAMS } = CONSTANTS;
const PARAMS_AT = 2 * (MAX_REFS + 1);

/** One thread's stream, kernels and cuBLAS handle, in the card's primary context, which must be current. */
export class NativeDriver implements Driver {
  private readonly stream: number;
  private readonly blas: number;
  private readonly functions: Record<KernelName, number>;
  /** A kernel's `Launch`, in 32-bit words, and the list of arguments that points to it. */
  private readonly argument = new Int32Array(PARAMS_AT + MAX_PARAMS);
  private readonly argumentList: BigUint64Array;
  /** The arrays that queued downloads will write to, which must not be collected before then. */
  private downloading: ArrayBufferView[] = [];

  constructor(
    private readonly cuda: Library,
    private readonly cublas: Library,
    image: Uint8Array,
  ) {
    const module = cuda.create('cuModuleLoadData', 'cuModuleUnload', OUT, image);
    const functionOf = (name: string) => [name, cuda.query('cuModuleGetFunction', OUT, module, cString(name))[0]];
    this.functions = Object.fromEntries(Object.keys(KERNELS).map(functionOf));
    this.stream = cuda.create('cuStreamCreate', 'cuStreamDestroy_v2', OUT, CU_STREAM_NON_BLOCKING);
    const workspace = cuda.create('cuMemAlloc_v2', 'cuMemFree_v2', OUT, BLAS_WORKSPACE);
    this.blas = cublas.create('cublasCreate_v2', 'cublasDestroy_v2', OUT);
    cublas.call('cublasSetStream_v2', this.blas, this.stream);
    cublas.call('cublasSetWorkspace_v2', this.blas, workspace, BLAS_WORKSPACE);
    this.argumentList = BigUint64Array.of(BigInt(cuda.addon.addressOf(this.argument)));
  }

  /** Such as 130100 for 13.1.0. */
  get blasVersion(): number {
    return this.cublas.query('cublasGetVersion_v2', this.blas, OUT)[0];
  }

  memory(): { free: number; total: number } {
    const [free, total] = this.cuda.query('cuMemGetInfo_v2', OUT, OUT);
    return { free, total };
  }

  allocate(bytes: number): number | undefined {
    const out = new BigUint64Array(1);
    const status = this.cuda.statusOf('cuMemAlloc_v2', out, bytes);
    if (status === CUDA_ERROR_OUT_OF_MEMORY) return undefined;
    this.cuda.check('cuMemAlloc_v2', status);
    this.cuda.addon.own(this.cuda.address('cuMemFree_v2'), Number(out[0]));
    return Number(out[0]);
  }

  shareMatrix(data: Float32Array, { rows, columns, precision }: MatrixForm): number | undefined {
    const { cuda } = this;
    const names = ['cuMemAlloc_v2', 'cuMemFree_v2', 'cuMemcpyHtoDAsync_v2', 'cuStreamSynchronize'];
    const form = [rows, columns, Number(precision === 'bfloat16')];
    const result = cuda.addon.shareMatrix(data, ...form, this.stream, ...names.map((name) => cuda.address(name)));
    if (result === -CUDA_ERROR_OUT_OF_MEMORY) return undefined;
    cuda.check('the upload of a matrix', Math.max(0, -result));
    return result;
  }

  dispose(handle: number): void {
    this.cuda.addon.dispose(handle);
  }

  upload(to: number, from: ArrayBufferView): void {
    if (from.byteLength > 0) this.cuda.call('cuMemcpyHtoDAsync_v2', to, from, from.byteLength, this.stream);
  }

  download(to: ArrayBufferView, from: number): void {
    this.downloading.push(to);
    if (to.byteLength > 0) this.cuda.call('cuMemcpyDtoHAsync_v2', to, from, to.byteLength, this.stream);
  }

  copy(to: number, from: number, bytes: number): void {
    if (bytes > 0) this.cuda.call('cuMemcpyDtoDAsync_v2', to, from, bytes, this.stream);
  }

  zero(address: number, bytes: number): void {
    if (bytes > 0) this.cuda.call('cuMemsetD8Async', address, 0, bytes, this.stream);
  }

  issue(command: Command, addresses: readonly number[], status: number): void {
    if ('kernel' in command) this.launch(command, addresses, status);
    else this.multiply(command, addresses);
  }

  capture(record: () => void): number {
    const { cuda, stream } = this;
    const graph = new BigUint64Array(1);
    cuda.call('cuStreamBeginCapture_v2', stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    let status: number;
    try {
      record();
    } finally {
      status = cuda.statusOf('cuStreamEndCapture', stream, graph);
    }
    cuda.check('cuStreamEndCapture', status);
    try {
      return cuda.create('cuGraphInstantiateWithFlags', 'cuGraphExecDestroy', OUT, Number(graph[0]), 0);
    } finally {
      cuda.call('cuGraphDestroy', Number(graph[0]));
    }
  }

  replay(graph: number): void {
    this.cuda.call('cuGraphLaunch', graph, this.stream);
  }

  synchronize(): void {
    this.cuda.call('cuStreamSynchronize', this.stream);
    this.downloading = [];
  }

  private launch({ kernel, blocks, params }: KernelLaunch, addresses: readonly number[], status: number): void {
    if (blocks === 0) return;
    const { argument } = this;
    for (let i = 0; i <= MAX_REFS; i++) {
      const address = i === MAX_REFS ? status : (addresses[i] ?? 0);
      argument[2 * i] = address % 2 ** 32;
      argument[2 * i + 1] = address / 2 ** 32;
    }
    argument.set(params, PARAMS_AT);
    const [grid, block] = [blocks, KERNELS[kernel]].map((length) => [length, 1, 1]);
    this.cuda.call('cuLaunchKernel', this.functions[kernel], ...grid, ...block, 0, this.stream, this.argumentList, 0);
  }

  /** cuBLAS is column-major, so it is asked for the transpose: cᵀ = bᵀ · aᵀ. */
  private multiply({ batch, m, n, k, a, b, isBfloat16, accumulates }: Gemm, [cAt, aAt, bAt]: readonly number[]): void {
    const type = isBfloat16 ? CUDA_R_16BF : CUDA_R_32F;
    const ifBatched = (value: number): number[] => (batch > 1 ? [value] : []);
    this.cublas.call(
      batch > 1 ? 'cublasGemmStridedBatchedEx' : 'cublasGemmEx',
      ...[this.blas, Number(b.isTransposed), Number(a.isTransposed), n, m, k],
      ...[ONE, bAt, type, b.leading, ...ifBatched(b.stride)],
      ...[aAt, type, a.leading, ...ifBatched(a.stride)],
      ...[accumulates ? ONE : ZERO, cAt, CUDA_R_32F, n, ...ifBatched(m * n)],
      ...[...ifBatched(batch), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT],
    );
  }
}
