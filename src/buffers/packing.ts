// How a store packs an observation. It is kept as floats, except for runs of uint8 values such as images, which take
// one byte each.
import { copyRow } from '../core/arrays.js';
import { leavesOf, type Space } from '../env/spaces.js';

/** The start and length of each run of bytes in a flat observation. */
export type ByteRuns = readonly (readonly [number, number])[];

export interface Packing {
  observationSize: number;
  bytes?: ByteRuns | undefined;
}

/** The shortest run that is packed. A shorter one would save less than packing it costs. */
const MIN_RUN = 64;

export function byteRunsOf(space: Space): ByteRuns | undefined {
  let end = 0;
  const runs = leavesOf(space).flatMap((leaf) => {
    end += leaf.size;
    return leaf.kind === 'Box' && leaf.dtype === 'uint8' && leaf.size >= MIN_RUN
      ? [[end - leaf.size, leaf.size] as const]
      : [];
  });
  return runs.length > 0 ? runs : undefined;
}

/** The size of a packed observation, in floats. */
export function packedSize({ observationSize, bytes }: Packing): number {
  return bytes?.reduce((size, [, length]) => size - length + Math.ceil(length / 4), observationSize) ?? observationSize;
}

export function bytesAt(values: Float32Array, at: number, length: number): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset + 4 * at, length);
}

/** Copies the observation at `start` of a flat batch to its packed place at `at`. */
export function pack(
  { observationSize, bytes }: Packing,
  flat: Float32Array,
  start: number,
  values: Float32Array,
  at: number,
): void {
  let from = 0;
  let to = at;
  for (let run = 0; bytes && run < bytes.length; run++) {
    const [first, length] = bytes[run];
    copyRow(flat, start + from, values, to, first - from);
    to += first - from;
    const packed = bytesAt(values, to, length);
    for (let i = 0; i < length; i++) {
      const value = flat[start + first + i];
      packed[i] = value;
      if (packed[i] !== value)
        throw new RangeError(`An observation of the type uint8 has the value ${value}. Give its Box the dtype float32`);
    }
    [from, to] = [first + length, to + Math.ceil(length / 4)];
  }
  copyRow(flat, start + from, values, to, observationSize - from);
}

/** Copies the packed observation at `at` to `start` of a flat batch. */
export function unpack(
  { observationSize, bytes }: Packing,
  values: Float32Array,
  at: number,
  flat: Float32Array,
  start: number,
): void {
  let from = at;
  let to = 0;
  for (let run = 0; bytes && run < bytes.length; run++) {
    const [first, length] = bytes[run];
    copyRow(values, from, flat, start + to, first - to);
    from += first - to;
    flat.set(bytesAt(values, from, length), start + first);
    [from, to] = [from + Math.ceil(length / 4), first + length];
  }
  copyRow(values, from, flat, start + to, observationSize - to);
}
