import type { KernelBackend } from '@tensorflow/tfjs-core';
import { compile } from '../compile.js';
import { type MatrixForm, unpackFrozen } from '../frozen.js';
import type { Data } from '../instructions.js';
import { type Binding, type Build, callBuild, makeBinding, type OperandSpec, type Program } from '../program.js';
import { type Tensor, tf } from '../tf.js';
import { onBackend } from '../trace.js';
import type { ComputeDevice, Gpu, TablePair } from './device.js';

/** A TF.js backend on a GPU. It is never made the current one, so the user's own TF.js code is left as it was. */
export interface Backend extends Pick<Gpu, 'description' | 'isHardware'> {
  /** The backend name under which its TF.js kernels are registered. */
  readonly kernels: string;
  readonly instance: KernelBackend;
  /** Rejects if work that was queued since the last call has failed. */
  check(): Promise<void>;
  /** Frees the memory that the backend has pooled for reuse, if that is more than `bytes`. */
  trim(bytes: number): void;
}

/** Programs that take turns, such as an actor's and a critic's, may leave this much in the pool for each other. */
const POOL_BYTES = 32 * 2 ** 20;

export function gpuOf(backend: Backend): Gpu & Backend {
  return { ...backend, createDevice: () => new TfjsDevice(backend) };
}

interface DeviceCopy {
  tensor: Tensor;
  /**
   * `frozen`: a model's matrix, which never changes. `same`: equal to its array. `newer`: changed on the device only.
   */
  status: 'frozen' | 'same' | 'newer';
}

/** A tensor that is waiting to be read back into an array. */
interface PendingRead {
  array: Data;
  tensor: Tensor;
}

/** Runs a program's source eagerly on a TF.js backend, one operation at a time. `sync` reads back in one transfer. */
class TfjsDevice implements ComputeDevice<Program> {
  readonly kind = 'tfjs';
  private lastProgram: Program | undefined;
  private readonly copies = new Map<Data, DeviceCopy>();
  private queue: (PendingRead | (() => void))[] = [];
  private syncing: Promise<unknown> = Promise.resolve();

  constructor(private readonly backend: Backend) {}

  get backlog(): number {
    return this.queue.length;
  }

  holds(array: Data): boolean {
    return this.copies.has(array);
  }

  /** The compiled form is used only for its shapes. */
  compile(build: Build): Program {
    return compile(build);
  }

  bind(program: Program, build: Build, arrays: Record<string, Data>, keepOutputs: boolean): Binding {
    const operand = (name: string, { kind, shape, dtype }: OperandSpec, form?: MatrixForm): Tensor => {
      const array = arrays[name];
      if (!program.operands.get(name)?.used) return tf.zeros(form ? [form.rows, form.columns] : [...shape], dtype);
      if (form) return tf.clone(this.matrix(array as Float32Array, form));
      if (kind === 'input' && !this.copies.has(array)) return tf.tensor(array.slice(), [...shape], dtype);
      return tf.reshape(this.tensorOf(array), [...shape]);
    };
    const binding = makeBinding(program, [], arrays, () => () => {
      // The pool is by exact size, so what other shapes left in it would only pile up.
      if (program !== this.lastProgram) this.backend.trim(POOL_BYTES);
      this.lastProgram = program;
      this.compute(() => {
        const { outputs, updates } = callBuild(build, operand);
        for (const [name, tensor] of updates) this.store(arrays[name], tensor);
        for (const [name, tensor] of outputs) {
          if (keepOutputs) this.store(binding.outputs[name], tensor);
          else this.queue.push({ array: binding.outputs[name], tensor: flatCopy(tensor) });
        }
      });
    });
    return binding;
  }

  allocate(length: number): Float32Array {
    const array = new Float32Array(length);
    this.compute(() => this.store(array, tf.fill([length], 0)));
    return array;
  }

  /** Each copy is a gather of a whole table, so its shapes do not depend on the rows. */
  copyRows(tables: readonly TablePair[], rows: ArrayLike<number>, first: number): void {
    for (const { to, from, width } of rows.length > 0 ? tables : []) {
      const length = to.length / width;
      const order = Int32Array.from({ length }, (_, row) => length + (rows[row - first] ?? row - length));
      this.compute(() => {
        if (length === 1 && from.length === width) return this.store(to, this.tensorOf(from));
        const both = tf.reshape(tf.concat([this.tensorOf(to), this.tensorOf(from)]), [-1, width]);
        this.store(to, tf.gather(both, tf.tensor1d(order, 'int32')));
      });
    }
  }

  onSync(callback: () => void): void {
    this.queue.push(callback);
  }

  sync(arrays: Iterable<Data> = []): Promise<void> {
    const queue = this.queue.splice(0);
    for (const array of arrays) {
      const copy = this.copies.get(array);
      if (copy?.status !== 'newer') continue;
      copy.status = 'same';
      this.compute(() => queue.unshift({ array, tensor: flatCopy(copy.tensor) }));
    }
    const synced = this.syncing.then(() => this.readBack(queue));
    this.syncing = synced.catch(() => undefined);
    return synced;
  }

  release(arrays: Iterable<Data>): void {
    for (const array of arrays) {
      this.copies.get(array)?.tensor.dispose();
      this.copies.delete(array);
    }
  }

  clear(): void {
    for (const entry of this.queue.splice(0)) if (typeof entry !== 'function') entry.tensor.dispose();
    this.release([...this.copies].flatMap(([array, { status }]) => (status === 'frozen' ? [] : [array])));
    this.backend.trim(0);
  }

  close(): void {
    this.release([...this.copies.keys()]);
    this.clear();
  }

  private compute(f: () => unknown): void {
    onBackend(this.backend.kernels, this.backend.instance, () => void f());
  }

  private tensorOf(array: Data): Tensor {
    const copy = this.copies.get(array) ?? { tensor: tf.keep(tf.tensor1d(array.slice())), status: 'same' };
    this.copies.set(array, copy);
    return copy.tensor;
  }

  private matrix(data: Float32Array, form: MatrixForm): Tensor {
    const copy = this.copies.get(data) ?? {
      tensor: tf.keep(tf.tensor2d(unpackFrozen({ ...form, data }), [form.rows, form.columns])),
      status: 'frozen',
    };
    this.copies.set(data, copy);
    return copy.tensor;
  }

  private store(array: Data, values: Tensor): void {
    const tensor = flatCopy(values);
    this.release([array]);
    this.copies.set(array, { tensor, status: 'newer' });
  }

  private async readBack(queue: readonly (PendingRead | (() => void))[]): Promise<void> {
    const tensors = queue.flatMap((entry) => (typeof entry === 'function' ? [] : entry.tensor));
    let values: Data = new Float32Array(0);
    try {
      if (tensors.length > 0) {
        this.compute(() => tensors.push(tf.keep(tf.concat(tensors.map((tensor) => tf.cast(tensor, 'float32'))))));
        // If the read fails, `check` throws the underlying failure, which says more.
        values = await tensors[tensors.length - 1].data().finally(this.backend.check);
      }
    } finally {
      tf.dispose(tensors);
    }
    let offset = 0;
    for (const entry of queue) {
      if (typeof entry === 'function') entry();
      else {
        entry.array.set(values.subarray(offset, offset + entry.array.length));
        offset += entry.array.length;
      }
    }
  }
}

/** A flat tensor that shares the values, and outlives the current scope. */
function flatCopy(tensor: Tensor): Tensor {
  return tf.keep(tf.reshape(tensor, [tensor.size]));
}
