/** Whether a value is an array or a typed array. */
export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

/** How many elements a shape has. */
export function lengthOf(shape: readonly number[]): number {
  let length = 1;
  for (const side of shape) length *= side;
  return length;
}

/** Copies `length` numbers. For short rows a loop is faster than `set` with a `subarray`, which allocates. */
export function copyRow(from: Float32Array, start: number, to: Float32Array, at: number, length: number): void {
  if (length > 64) to.set(from.subarray(start, start + length), at);
  else for (let i = 0; i < length; i++) to[at + i] = from[start + i];
}

/** The bytes of an array, as a view of the same memory. */
export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** The chunks, one after another, in a new array. */
export function concatBytes(chunks: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let end = 0;
  for (const chunk of chunks) {
    joined.set(chunk, end);
    end += chunk.length;
  }
  return joined;
}

const HAS_SHARED_MEMORY = typeof SharedArrayBuffer !== 'undefined';
/** The ordinary buffers that `sharedMemory` gave in place of shared ones. */
const substitutes = new WeakSet<object>();

/** Memory that threads can share. A web page without cross-origin isolation has none, and gets ordinary memory. */
export function sharedMemory(bytes: number): ArrayBufferLike {
  if (HAS_SHARED_MEMORY) return new SharedArrayBuffer(bytes);
  const buffer = new ArrayBuffer(bytes);
  substitutes.add(buffer);
  return buffer;
}

/** Whether a value is shared memory, or what `sharedMemory` gave in its place. */
export function isSharedMemory(value: unknown): value is ArrayBufferLike {
  return HAS_SHARED_MEMORY ? value instanceof SharedArrayBuffer : substitutes.has(value as object);
}

/** A structured clone that, on any platform, does not copy the memory from `sharedMemory`, such as a replay buffer. */
export function cloneKeepingShared<T>(value: T): T {
  if (HAS_SHARED_MEMORY) return structuredClone(value);
  const copies = new Map<object, unknown>();
  const clone = (item: unknown): unknown => {
    if (typeof item !== 'object' || item === null) return item;
    if (isSharedMemory(ArrayBuffer.isView(item) ? item.buffer : item)) return item;
    if (copies.has(item)) return copies.get(item);
    const isContainer = Array.isArray(item) || Object.prototype.toString.call(item) === '[object Object]';
    const copy = isContainer ? (Array.isArray(item) ? [] : {}) : structuredClone(item);
    copies.set(item, copy);
    if (isContainer) for (const [key, part] of Object.entries(item)) Reflect.set(copy, key, clone(part));
    return copy;
  };
  return clone(value) as T;
}
