import { copyRow, isSharedMemory, sharedMemory } from '../core/arrays.js';
import { memoryLimit } from '../core/machine.js';
import { platform } from '../core/platform.js';
import { gigabytes } from '../core/text.js';
import type { HasSpaces } from '../env/space-data.js';
import { type ByteRuns, byteRunsOf, bytesAt, type Packing, pack, packedSize } from './packing.js';
import { blockSums } from './sum-tree.js';

/** Transitions as flat columns, one row each. Actions are in the environment's units. */
export interface Transitions {
  observations: Float32Array;
  actions: Float32Array;
  rewards: Float32Array;
  /** The observation after each step. Where an episode ended, this is its true last observation. */
  nextObservations: Float32Array;
  terminated: Uint8Array;
  truncated: Uint8Array;
  actionMasks?: Float32Array;
  nextActionMasks?: Float32Array;
  /** @internal Tells a new buffer which parts of an observation to keep as bytes. */
  bytes?: ByteRuns;
}

export interface RowShape extends Packing {
  actionSize: number;
}

export function rowShapeOf({ observationSpace, actionSpace }: HasSpaces): RowShape {
  return { observationSize: observationSpace.size, bytes: byteRunsOf(observationSpace), actionSize: actionSpace.size };
}

export interface StoreShape extends RowShape {
  capacity: number;
  /** The power to which priorities are raised. Undefined for uniform sampling. */
  alpha: number | undefined;
}

export const TERMINATED = 1;
const TRUNCATED = 2;
const MAX_LINK = 0xffff;

/**
 * A ring of raw one-step transitions, as plain data. The `n`-th transition ever added lies in slot `n % capacity`.
 * On shared memory, sending it to a thread copies none of its rows.
 */
export interface Store extends StoreShape {
  added: number;
  /** Each slot's observation, next observation, action and reward, side by side so that a sample reads one place. */
  values: Float32Array;
  /** Per slot: `TERMINATED`, `TRUNCATED` or 0. */
  ends: Uint8Array;
  /** How many slots ahead the episode's next transition lies, or 0. */
  links: Uint16Array;
  /**
   * Per slot, a bit for each illegal action, then for each illegal next action. Undefined until an action is illegal.
   */
  illegal: Uint8Array | undefined;
  maskSize: number;
  /** Each slot's priority, already raised to the power alpha. New transitions get `maxPriority`. */
  priorities: Float32Array | undefined;
  maxPriority: number;
  /** The sums of blocks of priorities, as of the last `updatePrioritySums`. */
  blockSums: Float64Array | undefined;
  /** Identifies the dataset that filled the store, if one did. */
  dataset: string | undefined;
}

/** How many floats of `values` one slot takes. */
export function widthOf(shape: RowShape): number {
  return 2 * packedSize(shape) + shape.actionSize + 1;
}

export function sizeOf(store: Store): number {
  return Math.min(store.added, store.capacity);
}

export function maskBytesOf({ maskSize }: Store): number {
  return Math.ceil(maskSize / 4);
}

function assertFits(shape: StoreShape): void {
  const floats = shape.capacity * widthOf(shape);
  const bytes = 4 * floats + shape.capacity * (shape.alpha === undefined ? 3 : 7);
  // Pages are only taken as they are filled, so without this the run would be killed long after it began.
  const limit = memoryLimit();
  if (bytes <= 0.9 * limit && floats < 2 ** 32) return;
  const reason =
    bytes > 0.9 * limit ? `this machine has ${gigabytes(limit)}` : `one buffer holds at most ${gigabytes(2 ** 34)}`;
  throw new RangeError(
    `A replay buffer of ${shape.capacity} transitions needs ${gigabytes(bytes)}, and ${reason}. Give it a lower capacity`,
  );
}

function allocate(bytes: number, shared: boolean): ArrayBufferLike {
  return shared ? sharedMemory(bytes) : new ArrayBuffer(bytes);
}

export function createStore(shape: StoreShape, shared: boolean): Store {
  assertFits(shape);
  const { capacity, observationSize, bytes, actionSize, alpha } = shape;
  return {
    capacity,
    observationSize,
    bytes,
    actionSize,
    alpha,
    added: 0,
    illegal: undefined,
    maskSize: 0,
    maxPriority: 1,
    blockSums: undefined,
    dataset: undefined,
    values: new Float32Array(allocate(4 * capacity * widthOf(shape), shared)),
    ends: new Uint8Array(allocate(capacity, shared)),
    links: new Uint16Array(allocate(2 * capacity, shared)),
    priorities: alpha === undefined ? undefined : new Float32Array(allocate(4 * capacity, shared)),
  };
}

function ensureMasks(store: Store, maskSize: number): Uint8Array {
  if (store.illegal && store.maskSize !== maskSize) {
    throw new RangeError(`The buffer holds action masks of ${store.maskSize} entries, got ${maskSize}`);
  }
  store.maskSize = maskSize;
  store.illegal ??= new Uint8Array(allocate(store.capacity * maskBytesOf(store), isSharedMemory(store.values.buffer)));
  return store.illegal;
}

function writeMask(store: Store, slot: number, masks: Float32Array, row: number, size: number, firstBit: number): void {
  for (let i = 0; i < size; i++) {
    if (masks[row * size + i]) continue;
    const bit = firstBit + i;
    ensureMasks(store, size)[slot * maskBytesOf(store) + (bit >> 3)] |= 1 << (bit & 7);
  }
}

/** Writes a slot's mask, or its next mask, into row `row` of `out`. */
export function readMask(
  store: Store,
  slot: number,
  next: boolean,
  out: Float32Array,
  row: number,
  size: number,
): void {
  const { illegal } = store;
  const start = slot * maskBytesOf(store);
  for (let i = 0, bit = next ? size : 0; i < size; i++, bit++) {
    out[row * size + i] = illegal && illegal[start + (bit >> 3)] & (1 << (bit & 7)) ? 0 : 1;
  }
}

/** Whether the observation in `slot` equals the next observation in slot `before`. */
function continues(store: Store, width: number, before: number, slot: number): boolean {
  const { values, bytes } = store;
  const size = packedSize(store);
  const nextObservationAt = before * width + size;
  const observationAt = slot * width;
  // Packed bytes are compared as bytes, since as floats they may be NaN, which equals nothing.
  if (bytes)
    return platform
      .get()
      .sameBytes(bytesAt(values, nextObservationAt, 4 * size), bytesAt(values, observationAt, 4 * size));
  for (let i = 0; i < size; i++) if (values[nextObservationAt + i] !== values[observationAt + i]) return false;
  return true;
}

/**
 * Adds transitions. Each is linked to the one added `stride` before it, if that one ended no episode and its next
 * observation is this one's observation. So an n-step return stays in one episode, even if the caller reset the
 * environment without marking an end.
 */
export function append(store: Store, transitions: Transitions, stride: number): void {
  const { capacity, observationSize, actionSize, values, ends, links, priorities } = store;
  const { rewards, actionMasks, nextActionMasks } = transitions;
  const width = widthOf(store);
  const packed = packedSize(store);
  const maskSize = ((actionMasks ?? nextActionMasks)?.length ?? 0) / rewards.length;
  if (store.illegal && maskSize > 0) ensureMasks(store, maskSize);
  for (let row = 0; row < rewards.length; row++, store.added++) {
    const slot = store.added % capacity;
    const at = slot * width;
    pack(store, transitions.observations, row * observationSize, values, at);
    pack(store, transitions.nextObservations, row * observationSize, values, at + packed);
    copyRow(transitions.actions, row * actionSize, values, at + 2 * packed, actionSize);
    values[at + width - 1] = rewards[row];
    ends[slot] = transitions.terminated[row] ? TERMINATED : transitions.truncated[row] ? TRUNCATED : 0;
    links[slot] = 0;
    if (priorities) priorities[slot] = store.maxPriority;
    store.illegal?.fill(0, slot * maskBytesOf(store), (slot + 1) * maskBytesOf(store));
    if (actionMasks) writeMask(store, slot, actionMasks, row, maskSize, 0);
    if (nextActionMasks) writeMask(store, slot, nextActionMasks, row, maskSize, maskSize);
    if (stride > Math.min(store.added, capacity - 1, MAX_LINK)) continue;
    const before = (store.added - stride) % capacity;
    if (ends[before] === 0 && links[before] === 0 && continues(store, width, before, slot)) links[before] = stride;
  }
}

/** Adds the transitions numbered `start` to `end` of another store as they are, links and priorities included. */
export function appendStored(store: Store, from: Store, start = from.added - sizeOf(from), end = from.added): void {
  if (from.illegal) ensureMasks(store, from.maskSize);
  const [width, maskBytes] = [widthOf(store), maskBytesOf(store)];
  for (let next = start; next < end; ) {
    const [source, slot] = [next % from.capacity, store.added % store.capacity];
    const count = Math.min(end - next, from.capacity - source, store.capacity - slot);
    const copy = <T extends Float32Array | Uint16Array | Uint8Array>(
      to: T | undefined,
      array: T | undefined,
      size: number,
    ): void => {
      if (array) to?.set(array.subarray(source * size, (source + count) * size), slot * size);
      else to?.fill(0, slot * size, (slot + count) * size);
    };
    copy(store.values, from.values, width);
    copy(store.ends, from.ends, 1);
    copy(store.links, from.links, 1);
    copy(store.illegal, from.illegal, maskBytes);
    copy(store.priorities, from.priorities, 1);
    next += count;
    store.added += count;
  }
}

/** Copies the transitions numbered `start` to `end`, without priorities, into a store of just that capacity. */
export function sliceStore(store: Store, start: number, end: number): Store {
  const slice = createStore({ ...store, capacity: end - start, alpha: undefined }, false);
  appendStored(slice, store, start, end);
  return slice;
}

/**
 * Updates `maxPriority` and `blockSums` from the priorities. The maximum is that of the transitions held, and not of
 * all time, or one unstable member would make every later transition outweigh the rest.
 */
export function updatePrioritySums(store: Store): void {
  const { priorities } = store;
  if (!priorities) return;
  const size = sizeOf(store);
  let highest = size > 0 ? 0 : 1;
  for (let slot = 0; slot < size; slot++) if (priorities[slot] > highest) highest = priorities[slot];
  store.maxPriority = highest;
  store.blockSums = blockSums(priorities, size);
}

/**
 * Repairs a store that was sent to a thread. Cloning keeps all of a view's buffer, but only 32 bits of its byte length.
 */
export function repairClonedStore(store: Store): Store {
  return { ...store, values: new Float32Array(store.values.buffer) };
}

/** A copy of the actions held, by slot. */
export function actionsOf(store: Store): Float32Array {
  const { values, actionSize } = store;
  const actions = new Float32Array(sizeOf(store) * actionSize);
  for (let slot = 0; slot < sizeOf(store); slot++) {
    copyRow(values, slot * widthOf(store) + 2 * packedSize(store), actions, slot * actionSize, actionSize);
  }
  return actions;
}
