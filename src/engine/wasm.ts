import { copyRow } from '../core/arrays.js';
import { platform } from '../core/platform.js';
import { Service } from '../core/service.js';
import { type Data, type Kernels, type Plan, STATUS_NO_MEMORY } from './instructions.js';

/** Gives the bytes of dist/kernels.wasm. */
export const wasmBinary = new Service<() => BufferSource>('Reading the WebAssembly kernels');

/** The exports of native/wasm.c. */
interface Exports {
  memory: WebAssembly.Memory;
  heap(): number;
  check(plan: number, length: number): number;
  run(plan: number, slots: number): number;
}

const PAGE_BYTES = 65536;
/** From this many words on, the platform's `copyBytes` is faster than `set`. */
const MIN_FAST_COPY = 2048;
const NONE: readonly Data[] = [];
const align = (bytes: number) => Math.ceil(bytes / 64) * 64;

/** `Kernels.gatherRows` in JavaScript, since WebAssembly would have to copy all of `from` first. */
const gatherRows: Kernels['gatherRows'] = (from, width, first, rows, offset, to) => {
  const length = to.length / rows.length;
  for (let i = 0; i < rows.length; i++) {
    const start = (rows[i] - first) * width + offset;
    if (start >= 0 && start < from.length) copyRow(from, start, to, i * length, length);
  }
};

/**
 * Instantiates the WebAssembly kernels, which can address only their own memory. Each run copies its arrays into one
 * region that all plans share, and its results back out, so a binding owns nothing there that would have to be freed.
 * Streamed arrays get no place in the region: the kernels fetch pieces of them.
 */
export function wasmKernels(): Kernels {
  const module = new WebAssembly.Module(wasmBinary.get()());
  const { copyBytes } = platform.get();
  /** The arrays of the run in progress. */
  let running = NONE;
  function fetch(slot: number, at: number, count: number, to: number): void {
    const { buffer, byteOffset } = running[slot - 2];
    const start = byteOffset + 4 * at;
    if (count < MIN_FAST_COPY) words.set(new Int32Array(buffer, start, count), to >>> 2);
    else copyBytes(new Uint8Array(words.buffer, to >>> 0, 4 * count), new Uint8Array(buffer, start, 4 * count));
  }
  const { memory, heap, check, run } = new WebAssembly.Instance(module, { host: { fetch } })
    .exports as unknown as Exports;
  const base = align(heap());
  let words = new Int32Array(memory.buffer);
  /** The plan whose code, constants and addresses are in the region now. */
  let resident: Plan | undefined;

  function reserve(end: number): boolean {
    if (end <= words.byteLength) return true;
    try {
      memory.grow(Math.ceil((end - words.byteLength) / PAGE_BYTES));
    } catch {
      return false;
    }
    words = new Int32Array(memory.buffer);
    return true;
  }

  const viewAt = (array: Data, address: number) =>
    new (array instanceof Float32Array ? Float32Array : array instanceof Int32Array ? Int32Array : Uint8Array)(
      memory.buffer,
      address,
      array.length,
    );

  return {
    build: 'wasm',
    instructions: 'simd128',
    misalignment: () => 0,
    setThreads() {},
    gatherRows,
    check(code) {
      if (!reserve(base + code.byteLength)) throw new RangeError('There is not enough memory for this plan.');
      resident = undefined;
      words.set(code, base / 4);
      return check(base, code.length);
    },
    bind(plan, arrays, access) {
      const { code, constants } = plan;
      const table = base + align(code.byteLength);
      let end = table + align(4 * code[1]);
      const addresses = Array.from({ length: code[1] }, (_, slot) => {
        if (access[slot - 2] === 'stream') return 0;
        const address = end;
        end += align(code[2 + 2 * slot] * code[3 + 2 * slot]);
        return address;
      });
      const copiedIn = access.map((kind) => kind === 'read' || kind === 'update');
      const copiedOut = access.map((kind) => kind === 'write' || kind === 'update');
      let views: Data[] = [];
      let viewedMemory: Int32Array | undefined;
      return () => {
        // Growing the memory detaches every view of it.
        if (viewedMemory !== words) {
          if (!reserve(end)) return STATUS_NO_MEMORY;
          views = arrays.map((array, i) => (access[i] === 'stream' ? array : viewAt(array, addresses[i + 2])));
          viewedMemory = words;
        }
        if (resident !== plan) {
          words.set(code, base / 4);
          words.set(addresses, table / 4);
          words.set(constants, addresses[1] / 4);
          resident = plan;
        }
        for (let i = 0; i < arrays.length; i++) if (copiedIn[i]) views[i].set(arrays[i]);
        running = arrays;
        const status = run(base, table);
        running = NONE;
        if (status) return status;
        for (let i = 0; i < arrays.length; i++) if (copiedOut[i]) arrays[i].set(views[i]);
        return 0;
      };
    },
  };
}
