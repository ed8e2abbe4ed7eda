// Runs plans on a thread's CUDA stream: as plain launches the first time, and from then on as a graph.
import { bytesOf } from '../../core/arrays.js';
import type { Data } from '../instructions.js';
import { errorOfStatus } from '../kernels.js';
import type { Command, Driver } from './driver.js';
import type { CudaPlan, PlanOptions } from './plan.js';
import { MemoryPool } from './pool.js';

const ALIGNMENT = 256;
/** An input of up to this size is sent together with the other small ones. */
const SMALL_INPUT = 64 * 1024;
/** Outputs wait in a buffer of this size on the device, so that reading them back does not stop each run. */
const OUTBOX_BYTES = 4 * 2 ** 20;
const [MAX_PLANS, GRAPHS_PER_PLAN] = [128, 16];
/** Between jobs, a thread keeps at most this much unused memory. */
const IDLE_BYTES = 256 * 2 ** 20;

const aligned = (bytes: number): number => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;

/** Bytes on their way from the device. They are there after the next `synchronize`. */
export interface Download {
  bytes: Uint8Array;
}

/** A slot of one run: the address of an array that lives on the device, or an array that is sent for this run alone. */
export type Argument = number | Data;

interface LoadedPlan {
  constants: number;
  /** By the addresses that it has run with, least recent first. A graph is made at the second run with the same ones. */
  graphs: Map<string, number | undefined>;
}

export class CudaStream {
  readonly pool: MemoryPool;
  private readonly status: number;
  private readonly outbox: number;
  private waiting: { download: Download; start: number; length: number }[] = [];
  private outboxUsed = 0;
  private readonly plans = new Map<CudaPlan, LoadedPlan>();
  /** The scratch, inputs and outputs of whichever plan is running. */
  private workspace = { address: 0, bytes: 0 };
  private staging = new Uint8Array();

  constructor(
    readonly driver: Driver,
    readonly options: PlanOptions,
  ) {
    this.pool = new MemoryPool(driver);
    this.status = this.pool.allocate(4, 'starting');
    this.outbox = this.pool.allocate(OUTBOX_BYTES, 'starting');
    driver.zero(this.status, 4);
  }

  /** Queues a run. Returns a download for each output whose argument is an array, by slot. */
  run(plan: CudaPlan, args: readonly Argument[]): Map<number, Download> {
    const { constants, graphs } = this.load(plan);
    const sent = [...args.keys()].filter((slot) => typeof args[slot] !== 'number');
    const isSmallInput = (slot: number): boolean =>
      plan.slots[slot].access !== 'write' && plan.slots[slot].bytes <= SMALL_INPUT;
    // The small inputs come first and the outputs last, so that each kind is one range of the workspace.
    const rank = (slot: number): number => (isSmallInput(slot) ? 0 : plan.slots[slot].access === 'write' ? 2 : 1);
    sent.sort((a, b) => rank(a) - rank(b));
    const places = this.place([...sent.map((slot) => plan.slots[slot].bytes), ...plan.scratch]);
    const blocks = [...args, constants, ...places.slice(sent.length)] as number[];
    for (const [i, slot] of sent.entries()) blocks[slot] = places[i];
    const rangesOf = (wanted: (slot: number) => boolean): number[][] => {
      const slots = sent.filter(wanted);
      return this.options.isIsolated ? slots.map((slot) => [slot]) : slots.length > 0 ? [slots] : [];
    };
    const spanOf = (slots: number[]): number => {
      const last = slots[slots.length - 1];
      return blocks[last] + plan.slots[last].bytes - blocks[slots[0]];
    };

    for (const slots of rangesOf(isSmallInput)) {
      const span = spanOf(slots);
      if (this.staging.length < span) this.staging = new Uint8Array(span);
      for (const slot of slots) this.staging.set(bytesOf(args[slot] as Data), blocks[slot] - blocks[slots[0]]);
      this.driver.upload(blocks[slots[0]], this.staging.subarray(0, span));
    }
    for (const slot of sent) if (rank(slot) === 1) this.driver.upload(blocks[slot], args[slot] as Data);
    this.launch(plan, blocks, graphs);

    const downloads = new Map<number, Download>();
    const updated = sent.filter((slot) => plan.slots[slot].access === 'update').map((slot) => [slot]);
    for (const slots of [...updated, ...rangesOf((slot) => rank(slot) === 2)]) {
      const whole = this.download(blocks[slots[0]], spanOf(slots));
      for (const slot of slots) {
        const start = blocks[slot] - blocks[slots[0]];
        downloads.set(slot, {
          get bytes() {
            return whole.bytes.subarray(start, start + plan.slots[slot].bytes);
          },
        });
      }
    }
    if (this.options.isIsolated) for (const address of places) this.pool.free(address);
    return downloads;
  }

  /** Queues one launch outside any plan. An array among the references is sent for this launch alone. */
  issue(command: Command, refs: readonly (number | ArrayBufferView)[]): void {
    const addresses = refs.map((ref) => (typeof ref === 'number' ? ref : this.send(ref, 'an argument')));
    this.driver.issue(command, addresses, this.status);
    for (const [i, ref] of refs.entries()) if (typeof ref !== 'number') this.pool.free(addresses[i]);
  }

  /** The address of a new allocation with the array's bytes. */
  send(array: ArrayBufferView, what: string): number {
    const address = this.pool.allocate(array.byteLength, what);
    this.driver.upload(address, array);
    return address;
  }

  /** Reads what the bytes hold after the work that has been queued so far. */
  download(address: number, length: number): Download {
    if (length > OUTBOX_BYTES) {
      const bytes = new Uint8Array(length);
      this.driver.download(bytes, address);
      this.driver.synchronize();
      return { bytes };
    }
    if (this.outboxUsed + length > OUTBOX_BYTES) this.emptyOutbox();
    const download = { bytes: new Uint8Array() };
    this.driver.copy(this.outbox + this.outboxUsed, address, length);
    this.waiting.push({ download, start: this.outboxUsed, length });
    this.outboxUsed += length;
    return download;
  }

  /** Waits for the queued work. Throws if a kernel met a bad index. */
  synchronize(): void {
    const status = new Int32Array(1);
    this.driver.download(status, this.status);
    this.emptyOutbox();
    if (status[0] === 0) return;
    this.driver.zero(this.status, 4);
    throw errorOfStatus(status[0]);
  }

  /** Gives back large unused memory, so that other threads and processes can have it. */
  trim(): void {
    if (this.workspace.bytes > IDLE_BYTES) this.dropWorkspace();
    this.pool.trim(IDLE_BYTES);
  }

  private emptyOutbox(): void {
    const bytes = new Uint8Array(this.outboxUsed);
    const { waiting } = this;
    this.waiting = [];
    this.outboxUsed = 0;
    this.driver.download(bytes, this.outbox);
    this.driver.synchronize();
    for (const { download, start, length } of waiting) download.bytes = bytes.subarray(start, start + length);
  }

  private dropWorkspace(): void {
    if (this.workspace.bytes > 0) this.pool.free(this.workspace.address);
    this.workspace = { address: 0, bytes: 0 };
  }

  /** An address for each of a run's own blocks. */
  private place(sizes: readonly number[]): number[] {
    if (this.options.isIsolated) return sizes.map((bytes) => this.pool.allocate(bytes, 'a buffer'));
    let bytes = 0;
    const offsets = sizes.map((size) => {
      bytes += aligned(size);
      return bytes - aligned(size);
    });
    if (bytes > this.workspace.bytes) {
      this.dropWorkspace();
      this.pool.trim(IDLE_BYTES);
      this.workspace = { address: this.pool.allocate(bytes, 'one batch, with its intermediate results,'), bytes };
    }
    return offsets.map((offset) => this.workspace.address + offset);
  }

  private load(plan: CudaPlan): LoadedPlan {
    const loaded = this.plans.get(plan) ?? { constants: this.send(plan.constants, 'a program'), graphs: new Map() };
    const oldest = refresh(this.plans, plan, loaded, MAX_PLANS);
    if (oldest) {
      this.pool.free(oldest.constants);
      for (const graph of oldest.graphs.values()) this.disposeOf(graph);
    }
    return loaded;
  }

  private launch({ launches }: CudaPlan, blocks: readonly number[], graphs: LoadedPlan['graphs']): void {
    if (launches.length === 0) return;
    const issueAll = (): void => {
      for (const { command, refs } of launches)
        this.driver.issue(
          command,
          refs.map(([block, offset]) => blocks[block] + offset),
          this.status,
        );
    };
    // The plain first run lets the driver load each kernel, and cuBLAS choose its own, which a capture may not do.
    const key = blocks.join();
    const graph = graphs.get(key) ?? (graphs.has(key) ? this.driver.capture(issueAll) : undefined);
    this.disposeOf(refresh(graphs, key, graph, GRAPHS_PER_PLAN));
    if (graph === undefined) issueAll();
    else this.driver.replay(graph);
  }

  private disposeOf(graph: number | undefined): void {
    if (graph === undefined) return;
    this.driver.synchronize();
    this.driver.dispose(graph);
  }
}

/** Makes an entry the most recent. If that leaves too many, removes and returns the least recent. */
function refresh<K, V>(entries: Map<K, V>, key: K, value: V, capacity: number): V | undefined {
  entries.delete(key);
  entries.set(key, value);
  if (entries.size <= capacity) return undefined;
  const [[oldestKey, oldest]] = entries;
  entries.delete(oldestKey);
  return oldest;
}

/** Writes downloaded bytes into their array. */
export function deliver(array: Data, { bytes }: Download): void {
  bytesOf(array).set(bytes);
}
