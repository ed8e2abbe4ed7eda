import { type MatrixForm, unpackFrozen } from '../frozen.js';
import type { Data } from '../instructions.js';
import { type Binding, type Build, callBuild, makeBinding, type OperandSpec, type Program } from '../program.js';
import { type Tensor, tf } from '../tf.js';
import { onBackend } from '../trace.js';
import type { Backend } from './backend.js';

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

/**
 * Runs programs on a GPU, where it keeps a copy of each array that is bound as state or weights. Runs only queue work:
 * arrays and outputs change when `sync` has read them back, all in one transfer.
 */
export class DeviceMemory {
  private readonly copies = new Map<Data, DeviceCopy>();
  private queue: (PendingRead | (() => void))[] = [];
  private syncing: Promise<unknown> = Promise.resolve();

  constructor(private readonly backend: Backend) {}

  /** How many outputs and callbacks are waiting for `sync`. */
  get backlog(): number {
    return this.queue.length;
  }

  holds(array: Data): boolean {
    return this.copies.has(array);
  }

  /**
   * Like `program.bind`, but runs `build`, the program's source, on the GPU. `keepOutputs` leaves the outputs there.
   */
  bind(program: Program, build: Build, arrays: Record<string, Data>, keepOutputs = false): Binding {
    const operand = (name: string, { kind, shape, dtype }: OperandSpec, form?: MatrixForm): Tensor => {
      const array = arrays[name];
      if (!program.operands.get(name)?.used) return tf.zeros(form ? [form.rows, form.columns] : [...shape], dtype);
      if (form) return tf.clone(this.matrix(array as Float32Array, form));
      if (kind === 'input' && !this.copies.has(array)) return tf.tensor(array.slice(), [...shape], dtype);
      return tf.reshape(this.tensorOf(array), [...shape]);
    };
    const binding = makeBinding(program, [], arrays, () => () => {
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

  /** Gives an array new values, on the device only. `make` can ask for the flat tensor of any array. */
  assign(array: Data, make: (tensorOf: (array: Data) => Tensor) => Tensor): void {
    this.compute(() =>
      this.store(
        array,
        make((other) => this.tensorOf(other)),
      ),
    );
  }

  /** Has `sync` call back when the outputs of the runs so far, and of no later one, are in their arrays. */
  onSync(callback: () => void): void {
    this.queue.push(callback);
  }

  /** Reads back the queued outputs, and brings the given arrays up to date. */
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

  /** Frees the device's copies of these arrays. Changes that were not synced are lost. */
  release(arrays: Iterable<Data>): void {
    for (const array of arrays) {
      this.copies.get(array)?.tensor.dispose();
      this.copies.delete(array);
    }
  }

  /** Frees all but the frozen matrices. */
  clear(): void {
    for (const entry of this.queue.splice(0)) if (typeof entry !== 'function') entry.tensor.dispose();
    this.release([...this.copies].flatMap(([array, { status }]) => (status === 'frozen' ? [] : [array])));
    this.backend.trim();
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
