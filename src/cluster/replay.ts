// A replay buffer on other machines. Only what changed travels: new transitions in one log, priorities in another.
import {
  appendStored,
  createStore,
  type Store,
  type StoreShape,
  sizeOf,
  sliceStore,
  summarize,
  widthOf,
} from '../buffers/store.js';
import { ChainReader, type ChainView, ChainWriter } from './chain.js';
import { type Parcel, PIECE_BYTES } from './parcel.js';
import type { Shelf } from './shelf.js';

/** All that a job says of its buffer. Its size does not depend on the buffer's. */
export interface ReplayView {
  shape: StoreShape;
  rows: ChainView;
  priorities: ChainView;
}

interface Chunk {
  /** The number of its first transition. */
  start: number;
  rows: Store;
}

/**
 * The priorities that changed, and a run of as many others from `from` on. Those runs sweep the buffer in laps, so the
 * log can be cut after each lap without the whole buffer's priorities ever being sent at once.
 */
interface Changes {
  slots: Int32Array;
  values: Float32Array;
  from: number;
  run: Float32Array;
}

/** The coordinator's side. */
export class ReplayPublisher {
  private readonly rows: ChainWriter<Chunk>;
  private readonly priorities: ChainWriter<Changes>;
  /** Where each chunk that is still needed ends. */
  private readonly ends: number[] = [];
  private sent: Float32Array | undefined;
  private lap = { start: 0, from: 0 };

  constructor(shelf: Shelf) {
    this.rows = new ChainWriter(shelf);
    this.priorities = new ChainWriter(shelf);
  }

  get parcels(): Parcel[] {
    return [...this.rows.parcels, ...this.priorities.parcels];
  }

  /** Stores what is new since the last call. The store must not change until this has ended. */
  async publish(store: Store): Promise<ReplayView> {
    await this.publishRows(store);
    if (store.priorities) await this.publishPriorities(store.priorities, sizeOf(store));
    const { capacity, observationSize, bytes, actionSize, alpha } = store;
    const shape = { capacity, observationSize, bytes, actionSize, alpha };
    return { shape, rows: this.rows.view, priorities: this.priorities.view };
  }

  private async publishRows(store: Store): Promise<void> {
    const oldest = store.added - sizeOf(store);
    const size = Math.max(1, Math.floor(PIECE_BYTES / (4 * widthOf(store))));
    for (let start = Math.max(oldest, this.ends.at(-1) ?? 0); start < store.added; start += size) {
      const end = Math.min(store.added, start + size);
      await this.rows.append({ start, rows: sliceStore(store, start, end) });
      this.ends.push(end);
    }
    while (this.ends[0] <= oldest) this.ends.shift();
    this.rows.startAt(this.rows.view.end - this.ends.length);
  }

  private async publishPriorities(priorities: Float32Array, size: number): Promise<void> {
    this.sent ??= new Float32Array(priorities.length);
    const { sent } = this;
    const changed: number[] = [];
    for (let slot = 0; slot < size; slot++) if (priorities[slot] !== sent[slot]) changed.push(slot);
    if (changed.length === 0) return;
    for (const slot of changed) sent[slot] = priorities[slot];
    const { from } = this.lap;
    const run = priorities.slice(from, Math.min(size, from + changed.length));
    const slots = Int32Array.from(changed.filter((slot) => slot < from || slot >= from + run.length));
    await this.priorities.append({ slots, values: Float32Array.from(slots, (slot) => priorities[slot]), from, run });
    this.lap.from += run.length;
    if (this.lap.from < size) return;
    this.priorities.startAt(this.lap.start);
    this.lap = { start: this.priorities.view.end, from: 0 };
  }
}

/** A worker's copy, which all its threads share. */
export class ReplayMirror {
  private readonly rows: ChainReader<Chunk>;
  private readonly priorities: ChainReader<Changes>;
  private store: Store | undefined;
  private version = -1;
  private whole = false;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(shelf: Shelf) {
    this.rows = new ChainReader(shelf);
    this.priorities = new ChainReader(shelf);
  }

  /**
   * The buffer as the view describes it. A newer view exists only once every job of the older has a result, so any
   * job that is still reading the older one is a duplicate, whose result is not used.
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
    if (version === this.version && this.whole) return store;
    [this.version, this.whole] = [version, false];
    const { priorities } = store;
    await this.rows.catchUp(view.rows, ({ start, rows }) => {
      // A new transition may have the priority that its slot had before, which is then no change.
      const withoutPriorities = { ...store, added: start, priorities: undefined };
      appendStored(withoutPriorities, rows);
      Object.assign(store, withoutPriorities, { priorities });
    });
    await this.priorities.catchUp(view.priorities, ({ slots, values, from, run }) => {
      priorities?.set(run, from);
      for (let i = 0; priorities && i < slots.length; i++) priorities[slots[i]] = values[i];
    });
    summarize(store);
    this.whole = true;
    return store;
  }
}
