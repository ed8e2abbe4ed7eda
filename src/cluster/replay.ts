// Replicates a replay buffer to workers. Only changes are sent: new transitions in one log, and priorities in another.
import {
  appendStored,
  createStore,
  type Store,
  sizeOf,
  sliceStore,
  updatePrioritySums,
  widthOf,
} from '../buffers/store.js';
import { LogReader, LogWriter } from './append-log.js';
import { type BlobRef, CHUNK_BYTES } from './blob.js';
import type { BlobStore } from './blob-store.js';
import type { ReplayView } from './protocol.js';

interface RowBatch {
  /** How many transitions had been added to the buffer before this batch. */
  start: number;
  rows: Store;
}

/**
 * The priorities that changed, plus a contiguous `range` of equally many that starts at `from`. Successive ranges sweep
 * the whole buffer, so the log can be truncated after each sweep, and all priorities never have to be sent at once.
 */
interface PriorityUpdate {
  slots: Int32Array;
  values: Float32Array;
  from: number;
  range: Float32Array;
}

/** The coordinator's side of replication: it appends a buffer's changes to the logs. */
export class ReplayPublisher {
  private readonly rows: LogWriter<RowBatch>;
  private readonly priorities: LogWriter<PriorityUpdate>;
  /** The end of each row batch that is still needed, counted in transitions added. */
  private readonly batchEnds: number[] = [];
  private sent: Float32Array | undefined;
  private sweep = { start: 0, from: 0 };

  constructor(blobs: BlobStore) {
    this.rows = new LogWriter(blobs);
    this.priorities = new LogWriter(blobs);
  }

  get refs(): BlobRef[] {
    return [...this.rows.refs, ...this.priorities.refs];
  }

  /** Publishes what has changed since the last call. `store` must not change until the promise settles. */
  async publish(store: Store): Promise<ReplayView> {
    await this.publishRows(store);
    if (store.priorities) await this.publishPriorities(store.priorities, sizeOf(store));
    const { capacity, observationSize, bytes, actionSize, alpha } = store;
    const shape = { capacity, observationSize, bytes, actionSize, alpha };
    return { shape, rows: this.rows.view, priorities: this.priorities.view };
  }

  private async publishRows(store: Store): Promise<void> {
    const oldest = store.added - sizeOf(store);
    const size = Math.max(1, Math.floor(CHUNK_BYTES / (4 * widthOf(store))));
    for (let start = Math.max(oldest, this.batchEnds.at(-1) ?? 0); start < store.added; start += size) {
      const end = Math.min(store.added, start + size);
      await this.rows.append({ start, rows: sliceStore(store, start, end) });
      this.batchEnds.push(end);
    }
    while (this.batchEnds[0] <= oldest) this.batchEnds.shift();
    this.rows.truncateBefore(this.rows.view.end - this.batchEnds.length);
  }

  private async publishPriorities(priorities: Float32Array, size: number): Promise<void> {
    this.sent ??= new Float32Array(priorities.length);
    const { sent } = this;
    const changed: number[] = [];
    for (let slot = 0; slot < size; slot++) if (priorities[slot] !== sent[slot]) changed.push(slot);
    if (changed.length === 0) return;
    for (const slot of changed) sent[slot] = priorities[slot];
    const { from } = this.sweep;
    const range = priorities.slice(from, Math.min(size, from + changed.length));
    const slots = Int32Array.from(changed.filter((slot) => slot < from || slot >= from + range.length));
    await this.priorities.append({ slots, values: Float32Array.from(slots, (slot) => priorities[slot]), from, range });
    this.sweep.from += range.length;
    if (this.sweep.from < size) return;
    this.priorities.truncateBefore(this.sweep.start);
    this.sweep = { start: this.priorities.view.end, from: 0 };
  }
}

/** A worker's copy of the buffer, which all its threads share. */
export class ReplayMirror {
  private readonly rows: LogReader<RowBatch>;
  private readonly priorities: LogReader<PriorityUpdate>;
  private store: Store | undefined;
  private version = -1;
  private isComplete = false;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(blobs: BlobStore) {
    this.rows = new LogReader(blobs);
    this.priorities = new LogReader(blobs);
  }

  /**
   * Updates the copy to `view` and returns it. A newer view exists only once every job of the older one has a result,
   * so a job that is still reading the older one is a duplicate, whose result is not used.
   */
  at(view: ReplayView): Promise<Store> {
    const store = this.queue.then(() => this.update(view));
    this.queue = store.catch(() => undefined);
    return store;
  }

  private async update(view: ReplayView): Promise<Store> {
    const version = view.rows.end + view.priorities.end;
    if (version < this.version) throw new Error('the job belongs to a generation that has ended');
    this.store ??= createStore(view.shape, true);
    const { store } = this;
    if (version === this.version && this.isComplete) return store;
    [this.version, this.isComplete] = [version, false];
    const { priorities } = store;
    await this.rows.catchUp(view.rows, ({ start, rows }) => {
      // Leave the priorities alone: if a new transition has the same priority as its slot had before, the priority log
      // has no entry for it.
      const withoutPriorities = { ...store, added: start, priorities: undefined };
      appendStored(withoutPriorities, rows);
      Object.assign(store, withoutPriorities, { priorities });
    });
    await this.priorities.catchUp(view.priorities, ({ slots, values, from, range }) => {
      priorities?.set(range, from);
      for (let i = 0; priorities && i < slots.length; i++) priorities[slots[i]] = values[i];
    });
    updatePrioritySums(store);
    this.isComplete = true;
    return store;
  }
}
