import type { Random } from '../core/random.js';
import { kernels } from '../engine/index.js';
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

/** Clamps a priority to a range that float32 can hold, so that no transition is never, or always, drawn. */
function clampPriority(priority: number): number {
  return Math.fround(Math.min(1e30, Math.max(1e-30, priority)));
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
    const lasts = new Int32Array(size);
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
      this.read(indices, lasts, batch);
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

  /** Fills a batch with the transitions that start at `indices`. `lasts` receives the index of each row's last step. */
  private read(indices: Int32Array, lasts: Int32Array, batch: ReplayBatch): void {
    const { own, shared } = this;
    const packed = packedSize(own);
    this.findLastSteps(indices, lasts, batch);
    this.gather(indices, 2 * packed, batch.actions);
    if (own.bytes) {
      this.unpack(indices, 0, batch.observations);
      this.unpack(lasts, packed, batch.nextObservations);
    } else {
      this.gather(indices, 0, batch.observations);
      this.gather(lasts, packed, batch.nextObservations);
    }
    if (batch.nStep === 1) this.gather(indices, 2 * packed + own.actionSize, batch.rewards);
    else this.readRewards(indices, batch);
    if (!own.illegal && !shared?.illegal) return;
    this.readMasks(indices, false, batch.actionMasks);
    this.readMasks(lasts, true, batch.nextActionMasks);
  }

  private storeOf(index: number): Store {
    return index < this.offset ? (this.shared as Store) : this.own;
  }

  private slotOf(index: number): number {
    return index < this.offset ? index : index - this.offset;
  }

  private findLastSteps(indices: Int32Array, lasts: Int32Array, { nStep, lengths, terminated }: ReplayBatch): void {
    for (let row = 0; row < indices.length; row++) {
      const { links, ends, capacity } = this.storeOf(indices[row]);
      const first = this.slotOf(indices[row]);
      let last = first;
      let length = 1;
      for (; length < nStep && links[last] > 0; length++) last = (last + links[last]) % capacity;
      lasts[row] = indices[row] + last - first;
      lengths[row] = length;
      terminated[row] = ends[last] === TERMINATED ? 1 : 0;
    }
  }

  /** Fills each row of `to` with the values that start at `at` in its slot. */
  private gather(indices: Int32Array, at: number, to: Float32Array): void {
    const { own, shared, offset } = this;
    if (own.added > 0) kernels().gatherRows(own.values, widthOf(own), offset, indices, at, to);
    if (shared?.added) kernels().gatherRows(shared.values, widthOf(own), 0, indices, at, to);
  }

  private unpack(indices: Int32Array, at: number, to: Float32Array): void {
    const width = widthOf(this.own);
    for (let row = 0; row < indices.length; row++) {
      const store = this.storeOf(indices[row]);
      unpack(store, store.values, this.slotOf(indices[row]) * width + at, to, row * store.observationSize);
    }
  }

  private readRewards(indices: Int32Array, { nStep, lengths, rewards }: ReplayBatch): void {
    const width = widthOf(this.own);
    for (let row = 0; row < indices.length; row++) {
      const { values, links, capacity } = this.storeOf(indices[row]);
      for (let step = 0, slot = this.slotOf(indices[row]); step < nStep; step++) {
        rewards[row * nStep + step] = step < lengths[row] ? values[slot * width + width - 1] : 0;
        slot = (slot + links[slot]) % capacity;
      }
    }
  }

  private readMasks(indices: Int32Array, isNext: boolean, to: Float32Array): void {
    const size = to.length / indices.length;
    for (let row = 0; row < indices.length; row++)
      readMask(this.storeOf(indices[row]), this.slotOf(indices[row]), isNext, to, row, size);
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
