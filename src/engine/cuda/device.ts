import { type Target, traceSchedule } from '../compile.js';
import type { ComputeDevice, Draw, Drawn, TablePair } from '../device/device.js';
import type { MatrixForm } from '../frozen.js';
import type { Data } from '../instructions.js';
import { type Binding, type Build, makeBinding, type OperandSpec, type ProgramShapes } from '../program.js';
import { Unsupported } from '../view.js';
import { launchOf } from './commands.js';
import { CONSTANTS } from './kernels.js';
import { type CudaPlan, keptBytesOn, planOnCuda } from './plan.js';
import { type Argument, type CudaStream, type Download, deliver } from './stream.js';

/** The most blocks that share one column of a table when rows are copied between two arrays. */
const MAX_BANDS = 64;

interface CudaProgram extends ProgramShapes {
  readonly plan: CudaPlan;
}

interface DeviceCopy {
  address: number;
  /** `frozen`: a model's matrix, which never changes. `same`: equal to its array. `newer`: changed on the device only. */
  status: 'frozen' | 'same' | 'newer';
}

const usedKinds = ({ operands }: ProgramShapes): OperandSpec['kind'][] =>
  [...operands.values()].flatMap(({ kind, used }) => (used ? kind : []));

/** Runs compiled plans on a CUDA stream. */
export class CudaDevice implements ComputeDevice<CudaProgram> {
  readonly kind = 'cuda';
  readonly memoryBytes: number;
  private readonly copies = new Map<Data, DeviceCopy>();
  private queue: ([Data, Download] | (() => void))[] = [];

  constructor(private readonly stream: CudaStream) {
    this.memoryBytes = stream.driver.memory().total;
  }

  get backlog(): number {
    return this.queue.length;
  }

  compile(build: Build): CudaProgram {
    try {
      const { schedule, shapes } = traceSchedule(build, keptBytesOn(this.memoryBytes));
      return { ...shapes, plan: planOnCuda(schedule, this.stream.options) };
    } catch (cause) {
      if (!(cause instanceof Unsupported)) throw cause;
      throw new Error(
        `device 'cuda' runs only compiled functions, and can't compile ${cause.message}. Use the operations that jit supports, or another device`,
        { cause },
      );
    }
  }

  bind(program: CudaProgram, _build: Build, given: Record<string, Data>, keepOutputs: boolean): Binding {
    const kinds = usedKinds(program);
    const isResident = (array: Data, slot: number): boolean =>
      slot < kinds.length ? kinds[slot] !== 'input' || this.copies.has(array) : keepOutputs;
    return makeBinding(program, [], given, (arrays) => () => {
      for (const [slot, download] of this.run(program.plan, arrays, isResident))
        this.queue.push([arrays[slot], download]);
    });
  }

  bindBlocking(program: CudaProgram, given: Record<string, Data>): Binding {
    const kinds = usedKinds(program);
    return makeBinding(
      program,
      [],
      given,
      (arrays) => () => this.runBlocking(program.plan, arrays, (_, slot) => kinds[slot] === 'weights'),
    );
  }

  /** A target for `compile`, which sends all of a program's arrays to the device for each run. */
  target(): Target {
    return {
      keptBytes: keptBytesOn(this.memoryBytes),
      plan: (schedule) => {
        const plan = planOnCuda(schedule, this.stream.options);
        return (arrays) => () => {
          try {
            this.runBlocking(plan, arrays, (_, slot) => plan.slots[slot].form !== undefined);
          } finally {
            this.release(arrays);
          }
        };
      },
    };
  }

  allocate(length: number): Float32Array {
    // The array is only a handle, and its pages are never touched.
    const array = new Float32Array(length);
    this.stream.driver.zero(this.toWrite(array, false), array.byteLength);
    return array;
  }

  copyRows(tables: readonly TablePair[], rows: ArrayLike<number>, first: number): void {
    if (rows.length === 0 || tables.length === 0) return;
    const described = tables.flatMap(({ to, from, width }) => {
      const source = this.copyOf(from).address;
      return [this.toWrite(to, rows.length * width < to.length), source, width];
    });
    const across = Math.ceil(Math.max(...tables.map(({ width }) => width)) / CONSTANTS.THREADS);
    const bands = tables.some(({ to, from }) => to === from) ? 1 : Math.min(MAX_BANDS, rows.length);
    const command = launchOf('copy_rows', { blocks: tables.length * across * bands }, [
      rows.length,
      first,
      across,
      bands,
    ]);
    // The list's size is rounded up, since the pool keeps an allocation of each size that it has seen.
    const listed = new Int32Array(2 ** Math.ceil(Math.log2(rows.length)));
    listed.set(rows);
    this.stream.issue(command, [BigInt64Array.from(described, BigInt), listed]);
  }

  sample(probabilities: Float32Array, vocabulary: number, draws: readonly Draw[], banned: readonly number[]): Drawn[] {
    const room = 2 ** Math.ceil(Math.log2(draws.length));
    const words = new Int32Array(6 * room);
    const floats = new Float32Array(words.buffer);
    for (const [i, { row, uniform, bans, topK, topP }] of draws.entries()) {
      words.set([row, Number(uniform === undefined), Number(bans), Math.min(topK, vocabulary)], 6 * i);
      floats.set([topP, uniform ?? 0], 6 * i + 4);
    }
    const results = new Float32Array(2 * room);
    try {
      const refs = [this.toWrite(results, false), this.copyOf(probabilities).address, words, Int32Array.from(banned)];
      this.stream.issue(launchOf('sample_tokens', { blocks: draws.length }, [vocabulary, banned.length]), refs);
      this.sync([results]);
    } finally {
      this.release([results]);
    }
    return draws.map((_, i) => ({ token: results[2 * i], probability: results[2 * i + 1] }));
  }

  onSync(callback: () => void): void {
    this.queue.push(callback);
  }

  sync(arrays: Iterable<Data> = []): undefined {
    const queue = this.queue.splice(0);
    for (const array of arrays) {
      const copy = this.copies.get(array);
      if (copy?.status !== 'newer') continue;
      this.stream.driver.download(array, copy.address);
      copy.status = 'same';
    }
    this.stream.synchronize();
    for (const entry of queue) {
      if (typeof entry === 'function') entry();
      else deliver(...entry);
    }
  }

  holds(array: Data): boolean {
    return this.copies.has(array);
  }

  release(arrays: Iterable<Data>): void {
    const { driver, pool } = this.stream;
    for (const array of arrays) {
      const copy = this.copies.get(array);
      this.copies.delete(array);
      if (copy?.status === 'frozen') {
        driver.synchronize();
        driver.dispose(copy.address);
      } else if (copy) pool.free(copy.address);
    }
  }

  clear(): void {
    this.queue = [];
    this.release([...this.copies].flatMap(([array, { status }]) => (status === 'frozen' ? [] : [array])));
    this.stream.trim();
  }

  close(): void {
    this.release([...this.copies.keys()]);
    this.clear();
  }

  /** Queues a run in which the resident arrays are handles. The others are sent, and come back if they are written. */
  private run(plan: CudaPlan, arrays: readonly Data[], isResident: (array: Data, slot: number) => boolean) {
    const args = arrays.map((array, slot): Argument => {
      if (!isResident(array, slot)) return array;
      const { access, form } = plan.slots[slot];
      return access === 'write' || access === 'update'
        ? this.toWrite(array, access === 'update')
        : this.copyOf(array, form).address;
    });
    return this.stream.run(plan, args);
  }

  private runBlocking(
    plan: CudaPlan,
    arrays: readonly Data[],
    isResident: (array: Data, slot: number) => boolean,
  ): void {
    const downloads = this.run(plan, arrays, isResident);
    this.stream.synchronize();
    for (const [slot, download] of downloads) deliver(arrays[slot], download);
  }

  /** The device's copy of an array, which is uploaded if there is none yet. */
  private copyOf(array: Data, form?: MatrixForm): DeviceCopy {
    let copy = this.copies.get(array);
    if (!copy) {
      const { driver, pool } = this.stream;
      const share = (matrix: MatrixForm): number =>
        pool.withRoom("one of the model's matrices", array.byteLength, () =>
          driver.shareMatrix(array as Float32Array, matrix),
        );
      copy = form
        ? { address: share(form), status: 'frozen' }
        : { address: this.stream.send(array, "a member's array"), status: 'same' };
      this.copies.set(array, copy);
    }
    return copy;
  }

  /** The address of an array that the device is about to write. Its old values are uploaded only if they are needed. */
  private toWrite(array: Data, needsOld: boolean): number {
    const address =
      needsOld || this.copies.has(array)
        ? this.copyOf(array).address
        : this.stream.pool.allocate(array.byteLength, 'a cache or a result');
    this.copies.set(array, { address, status: 'newer' });
    return address;
  }
}
