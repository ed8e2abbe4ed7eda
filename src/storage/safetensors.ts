import { bytesOf, lengthOf } from '../core/arrays.js';
import { z } from '../core/options.js';
import { show } from '../core/text.js';

const ARRAY_TYPES = {
  F64: Float64Array,
  I64: BigInt64Array,
  U64: BigUint64Array,
  F32: Float32Array,
  I32: Int32Array,
  U32: Uint32Array,
  I16: Int16Array,
  U16: Uint16Array,
  I8: Int8Array,
  U8: Uint8Array,
};

type Dtype = keyof typeof ARRAY_TYPES;
export type TypedArray = InstanceType<(typeof ARRAY_TYPES)[Dtype]>;

export function dtypeOf(value: unknown): Dtype | undefined {
  return (Object.keys(ARRAY_TYPES) as Dtype[]).find((dtype) => value instanceof ARRAY_TYPES[dtype]);
}

const SPACE = 0x20;

const size = z.int().min(0);
const entrySchema = z.object({ dtype: z.string(), shape: z.array(size), data_offsets: z.tuple([size, size]) });
const metadataSchema = z.record(z.string(), z.string()).nullish();

type Entry = z.output<typeof entrySchema>;

/** The header of a safetensors file. The tensors' bytes must follow it in this order. */
export function encodeHeader(
  tensors: readonly { name: string; dtype: Dtype | 'BF16'; shape: readonly number[] }[],
  metadata: Record<string, string>,
): Uint8Array {
  let end = 0;
  const entries = tensors.map(({ name, dtype, shape }) => {
    const start = end;
    end += lengthOf(shape) * ARRAY_TYPES[dtype === 'BF16' ? 'U16' : dtype].BYTES_PER_ELEMENT;
    return [name, { dtype, shape, data_offsets: [start, end] }];
  });
  const json = new TextEncoder().encode(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const header = new Uint8Array(8 + Math.ceil(json.length / 8) * 8).fill(SPACE);
  new DataView(header.buffer).setBigUint64(0, BigInt(header.length - 8), true);
  header.set(json, 8);
  return header;
}

/** The byte chunks of a safetensors file that holds each array as a vector. */
export function encodeSafetensors(
  tensors: ReadonlyMap<string, TypedArray>,
  metadata: Record<string, string>,
): Uint8Array[] {
  // The widest types go first, so that every tensor starts at a multiple of its element's size.
  const ordered = [...tensors].sort(([, a], [, b]) => b.BYTES_PER_ELEMENT - a.BYTES_PER_ELEMENT);
  const described = ordered.map(([name, array]) => ({ name, dtype: dtypeOf(array) as Dtype, shape: [array.length] }));
  return [encodeHeader(described, metadata), ...ordered.map(([, array]) => bytesOf(array))];
}

/** The offset of the first tensor in a file of `fileSize` bytes that begins with the bytes `first`. */
export function headerSize(first: Uint8Array, fileSize: number): number {
  if (fileSize === 0) throw new Error('it is empty');
  if (fileSize < 9) throw new Error(`it is truncated, or not a safetensors file: it has only ${fileSize} bytes`);
  const length = new DataView(first.buffer, first.byteOffset, 8);
  if (first[8] !== 0x7b || length.getUint32(4, true) !== 0) throw new Error('it is not a safetensors file');
  const start = 8 + length.getUint32(0, true);
  if (start > fileSize)
    throw new Error(`it is truncated: its header alone needs ${start} bytes, and it has ${fileSize}`);
  return start;
}

/** Parses a file's header, its first `headerSize` bytes, and checks it against the file's size. */
export function decodeHeader(
  header: Uint8Array,
  fileSize: number,
): { metadata: Record<string, string>; entries: Map<string, Entry> } {
  let metadata: Record<string, string>;
  let entries: Map<string, Entry>;
  try {
    const { __metadata__, ...rest } = JSON.parse(new TextDecoder().decode(header.subarray(8)));
    metadata = metadataSchema.parse(__metadata__) ?? {};
    entries = new Map(Object.entries(rest).map(([name, entry]) => [name, entrySchema.parse(entry)]));
  } catch (cause) {
    throw new Error('its safetensors header is damaged', { cause });
  }
  const needed = header.length + [...entries.values()].reduce((end, entry) => Math.max(end, entry.data_offsets[1]), 0);
  if (needed > fileSize) throw new Error(`it is truncated: it needs ${needed} bytes, and has ${fileSize}`);
  // Tensors that shared their bytes would let a small file ask for any amount of memory.
  let usedUpTo = 0;
  for (const [name, entry] of [...entries].sort(([, a], [, b]) => a.data_offsets[0] - b.data_offsets[0])) {
    const [from, to] = entry.data_offsets;
    if (to < from || (to > from && from < usedUpTo))
      throw new Error(`its safetensors header is damaged: the tensor ${show(name)} has no place of its own`);
    usedUpTo = Math.max(usedUpTo, to);
  }
  return { metadata, entries };
}

interface Safetensors {
  metadata: Record<string, string>;
  names: string[];
  /** A copy of one tensor's values. */
  read(name: string): TypedArray;
}

/** Checks a file's header against its size. Error messages complete the sentence "Cannot read the file: ...". */
export function decodeSafetensors(file: Uint8Array): Safetensors {
  const start = headerSize(file, file.length);
  const { metadata, entries } = decodeHeader(file.subarray(0, start), file.length);
  const read = (name: string): TypedArray => {
    const entry = entries.get(name);
    if (!entry) throw new Error(`the tensor "${name}" is missing`);
    if (!Object.hasOwn(ARRAY_TYPES, entry.dtype))
      throw new Error(`the tensor "${name}" has the unsupported type ${entry.dtype}`);
    const ArrayType = ARRAY_TYPES[entry.dtype as Dtype];
    const [from, to] = entry.data_offsets;
    const length = lengthOf(entry.shape);
    if (length * ArrayType.BYTES_PER_ELEMENT !== to - from)
      throw new Error(`the tensor "${name}" does not have the size of its shape`);
    const array = new ArrayType(length);
    bytesOf(array).set(file.subarray(start + from, start + to));
    return array;
  };
  return { metadata, names: [...entries.keys()], read };
}
