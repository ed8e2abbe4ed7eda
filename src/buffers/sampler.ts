import type { Random } from '../core/random.js';
import { copyRow } from '../env/flat.js';
import { packedSize, unpack } from './packing.js';
import { appendStored, readMask, type Store, sizeOf, TERMINATED, widthOf } from './store.js';
import { SumTree } from './sum-tree.js';

/** Sampled transitions, each followed for up to `nStep` steps. The learner applies its own discount and normalisers. */
export interface ReplayBatch {
  readonly size: number;
  readonly nStep: number;
  readonly observations: Float32Array;
  readonly actions: Float32Array;
  /** `[size, nStep]`: the rewards along the way, and zeros after the last. */
  readonly rewards: Float32Array;
  /** How many steps each row covers: fewer than `nStep` where its episode, or the stored part of it, ends. */
  readonly lengths: Float32Array;
  /** The observation after a row's last step. `terminated` says whether that step ended the task. */
  readonly nextObservations: Float32Array;
  readonly terminated: Uint8Array;
  /** The legal actions of each row. Empty if the buffer has seen no illegal action. */
  readonly actionMasks: Float32Array;
  readonly nextActionMasks: Float32Array;
  /** Importance weights, the largest being 1. */
  readonly weights: Float32Array;
  /** On a prioritised batch, takes each row's new priority. `agent.learn` calls it. */
  readonly setPriorities?: (priorities: ArrayLike<number>) => void;
}

/** What a member adds to the shared buffer in one generation. */
export interface Experience {
  own: Store;
  /** The slots of the shared store whose priorities the member changed. `priorities` has their new values. */
  slots: Int32Array;
  priorities: Float32Array;
}

/** Rows of more floats than this are copied faster by the typed arrays' own `set`. */
const MAX_PLAIN_WIDTH = 128;

/** Clamps a priority to a range that float32 can hold, so that no transition is never, or always, drawn. */
function clampPriority(priority: number): number {
  return Math.fround(Math.min(1e30, Math.max(1e-30, priority)));
}

/**
 * Sums the first and last value of each row that lies in one store, whose `count` slots have the indices from `first`.
 * The loop is so short that the processor fetches many rows' memory at once.
 */
function touchRows(values: Float32Array, width: number, indices: Int32Array, first: number, count: number): number {
  let sum = 0;
  for (let row = 0; row < indices.length; row++) {
    const slot = indices[row] - first;
    if (slot >= 0 && slot < count) sum += values[slot * width] + values[slot * width + width - 1];
  }
  return sum;
}

/**
 * Samples from a store that keeps growing, together with an older one that it only reads. The two act as one ring:
 * as `own` fills, the oldest of `shared` drop out. Indices run over the slots of `shared`, then those of `own`.
 */
export class Sampler {
  private readonly offset: number;
  private readonly tree: SumTree | undefined;
  /** The number of the first transition of `own` that is not in the tree yet. */
  private nextToInsert = 0;
  /** The number of the oldest transition of `shared` that the tree still counts. */
  private nextToEvict: number;
  /** Receives what `prefetch` reads, so that V8 does not drop the reads. */
  private readonly prefetched = new Float64Array(1);

  constructor(
    private readonly own: Store,
    private readonly shared?: Store,
  ) {
    this.offset = shared?.capacity ?? 0;
    this.nextToEvict = shared ? shared.added - sizeOf(shared) : 0;
    const base = shared?.priorities && shared.blockSums && { weights: shared.priorities, sums: shared.blockSums };
    this.tree = own.priorities && new SumTree(this.offset + own.capacity, base);
  }

  private get sharedSize(): number {
    const { shared, own } = this;
    return shared ? Math.min(sizeOf(shared), shared.capacity - sizeOf(own)) : 0;
  }

  get size(): number {
    return this.sharedSize + sizeOf(this.own);
  }

  /**
   * Returns an empty batch, and a function that refills it on each call. `beta` is the importance weights' exponent.
   */
  prepare(
    size: number,
    nStep: number,
    maskSize: number,
  ): { batch: ReplayBatch; draw(random: Random, beta: number): void } {
    const { observationSize, actionSize } = this.own;
    const indices = new Int32Array(size);
    const batch: ReplayBatch = {
      size,
      nStep,
      observations: new Float32Array(size * observationSize),
      actions: new Float32Array(size * actionSize),
      rewards: new Float32Array(size * nStep),
      lengths: new Float32Array(size),
      nextObservations: new Float32Array(size * observationSize),
      terminated: new Uint8Array(size),
      actionMasks: new Float32Array(size * maskSize).fill(1),
      nextActionMasks: new Float32Array(size * maskSize).fill(1),
      weights: new Float32Array(size).fill(1),
      setPriorities: this.tree && ((priorities) => this.setPriorities(indices, priorities)),
    };
    const draw = (random: Random, beta: number): void => {
      if (this.tree) this.drawByPriority(this.tree, indices, batch.weights, random, beta);
      else this.drawUniformly(indices, random);
      this.prefetch(indices);
      if (nStep === 1 && this.hasPlainRows) this.readPlainRows(indices, batch);
      else for (let row = 0; row < size; row++) this.read(indices[row], batch, row, maskSize);
    };
    return { batch, draw };
  }

  experience(): Experience {
    const { own, tree } = this;
    const changed = tree?.changed() ?? [];
    return {
      own,
      slots: Int32Array.from(changed),
      priorities: Float32Array.from(changed, (slot) => tree?.get(slot) ?? 0),
    };
  }

  private drawUniformly(indices: Int32Array, random: Random): void {
    const { sharedSize, size, offset } = this;
    const first = (this.shared?.added ?? 0) - sharedSize;
    for (let row = 0; row < indices.length; row++) {
      const place = random.integer(size);
      indices[row] = place < sharedSize ? (first + place) % offset : offset + place - sharedSize;
    }
  }

  private drawByPriority(
    tree: SumTree,
    indices: Int32Array,
    weights: Float32Array,
    random: Random,
    beta: number,
  ): void {
    const { own, shared, offset } = this;
    for (
      this.nextToInsert = Math.max(this.nextToInsert, own.added - own.capacity);
      this.nextToInsert < own.added;
      this.nextToInsert++
    ) {
      const slot = this.nextToInsert % own.capacity;
      tree.set(offset + slot, own.priorities?.[slot] ?? 0);
    }
    for (const first = (shared?.added ?? 0) - this.sharedSize; this.nextToEvict < first; this.nextToEvict++)
      tree.set(this.nextToEvict % offset, 0);

    // Stratified sampling, as in Schaul et al. (2016): one draw from each equal segment of the total priority.
    const segment = tree.total / indices.length;
    let minPriority = Infinity;
    for (let row = 0; row < indices.length; row++) {
      indices[row] = tree.find((row + random.uniform()) * segment);
      minPriority = Math.min(minPriority, tree.get(indices[row]));
    }
    for (let row = 0; row < indices.length; row++) weights[row] = (minPriority / tree.get(indices[row])) ** beta;
  }

  private setPriorities(indices: Int32Array, priorities: ArrayLike<number>): void {
    const { own, offset } = this;
    if (priorities.length !== indices.length)
      throw new RangeError(`Expected ${indices.length} priorities, got ${priorities.length}`);
    for (let row = 0; row < indices.length; row++) {
      if (!(priorities[row] >= 0))
        throw new RangeError(`A priority must be 0 or more, got ${priorities[row]} in row ${row}`);
      const priority = clampPriority(priorities[row] ** (own.alpha ?? 0));
      this.tree?.set(indices[row], priority);
      if (indices[row] >= offset && own.priorities) own.priorities[indices[row] - offset] = priority;
      own.maxPriority = Math.max(own.maxPriority, priority);
    }
  }

  /** Brings the sampled rows into the cache. A large buffer's rows are mostly in main memory. */
  private prefetch(indices: Int32Array): void {
    const { own, shared, offset } = this;
    const width = widthOf(own);
    this.prefetched[0] = touchRows(own.values, width, indices, offset, own.capacity);
    if (shared?.added) this.prefetched[0] += touchRows(shared.values, width, indices, 0, offset);
  }

  /** Whether rows are short, and have neither packed bytes nor masks. */
  private get hasPlainRows(): boolean {
    const { own, shared = own } = this;
    return widthOf(own) <= MAX_PLAIN_WIDTH && !own.bytes && !shared.bytes && !own.illegal && !shared.illegal;
  }

  /** `read` for a whole batch of single steps, when `hasPlainRows`. */
  private readPlainRows(indices: Int32Array, batch: ReplayBatch): void {
    const { observations, nextObservations, actions, rewards, terminated, lengths } = batch;
    const { own, offset, shared = own } = this;
    const { observationSize, actionSize } = own;
    const width = widthOf(own);
    for (let row = 0; row < indices.length; row++) {
      const isShared = indices[row] < offset;
      const { values, ends } = isShared ? shared : own;
      const slot = isShared ? indices[row] : indices[row] - offset;
      let from = slot * width;
      for (let to = row * observationSize, end = to + observationSize; to < end; to++, from++) {
        observations[to] = values[from];
        nextObservations[to] = values[from + observationSize];
      }
      from += observationSize;
      for (let i = 0; i < actionSize; i++) actions[row * actionSize + i] = values[from + i];
      rewards[row] = values[from + actionSize];
      terminated[row] = ends[slot] === TERMINATED ? 1 : 0;
      lengths[row] = 1;
    }
  }

  private read(index: number, batch: ReplayBatch, row: number, maskSize: number): void {
    const isShared = index < this.offset;
    const store = isShared && this.shared ? this.shared : this.own;
    const { values, links, observationSize, actionSize, capacity } = store;
    const { nStep, rewards } = batch;
    const width = widthOf(store);
    const first = isShared ? index : index - this.offset;
    let last = first;
    let length = 1;
    rewards[row * nStep] = values[first * width + width - 1];
    for (; length < nStep && links[last] > 0; length++) {
      last = (last + links[last]) % capacity;
      rewards[row * nStep + length] = values[last * width + width - 1];
    }
    for (let step = length; step < nStep; step++) rewards[row * nStep + step] = 0;
    batch.lengths[row] = length;
    batch.terminated[row] = store.ends[last] === TERMINATED ? 1 : 0;
    const packed = packedSize(store);
    unpack(store, values, first * width, batch.observations, row * observationSize);
    copyRow(values, first * width + 2 * packed, batch.actions, row * actionSize, actionSize);
    unpack(store, values, last * width + packed, batch.nextObservations, row * observationSize);
    if (!this.own.illegal && !this.shared?.illegal) return;
    readMask(store, first, false, batch.actionMasks, row, maskSize);
    readMask(store, last, true, batch.nextActionMasks, row, maskSize);
  }
}

/** Adds the members' experience to the shared store, in member order. No member may be sampling from it. */
export function mergeExperience(shared: Store, experiences: readonly Experience[]): void {
  // All priorities are written first, before new transitions overwrite the slots that they refer to.
  for (const { slots, priorities } of experiences) {
    for (let i = 0; i < slots.length && shared.priorities; i++) shared.priorities[slots[i]] = priorities[i];
  }
  for (const { own } of experiences) appendStored(shared, own);
}
