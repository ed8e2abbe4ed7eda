import { type FileHandle, open, stat } from 'node:fs/promises';
import { bytesOf, lengthOf } from '../core/arrays.js';
import { messageOf } from '../core/text.js';
import { writeAtomically } from './files.js';
import { decodeHeader, encodeHeader, headerSize } from './safetensors.js';

/** A tensor in a safetensors file that may be far too large to read at once. */
export interface StoredTensor {
  name: string;
  dtype: string;
  shape: number[];
  path: string;
  /** The offsets of the tensor's bytes in the file. */
  start: number;
  end: number;
}

const FLOAT_TYPES = { F32: Float32Array, F16: Uint16Array, BF16: Uint16Array, F64: Float64Array };
const PIECE_LENGTH = 1 << 20;
/** The safetensors format's limit on a header's size, in bytes. */
const MAX_HEADER = 100_000_000;

export const LFS_ADVICE = 'it is a git-lfs pointer, not the file itself. Run `git lfs pull` in its folder';

export function isLfsPointer(file: Buffer): boolean {
  return file.toString('latin1', 0, 64).startsWith('version https://git-lfs');
}

async function readInto(file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, done, bytes.length - done, position + done);
    if (bytesRead === 0) throw new Error('the file was cut short while it was being read');
    done += bytesRead;
  }
}

/** Lists a safetensors file's tensors. Reads only the header, and checks it against the file's size. */
export async function listTensors(path: string): Promise<StoredTensor[]> {
  let file: FileHandle | undefined;
  try {
    const found = await stat(path).catch(() => undefined);
    if (!found?.isFile()) throw new Error('there is no such file');
    file = await open(path);
    const first = Buffer.alloc(Math.min(64, found.size));
    await readInto(file, first, 0);
    if (isLfsPointer(first)) throw new Error(LFS_ADVICE);
    const start = headerSize(first, found.size);
    if (start > MAX_HEADER) throw new Error('its safetensors header is damaged');
    const header = Buffer.alloc(start);
    await readInto(file, header, 0);
    return [...decodeHeader(header, found.size).entries].map(
      ([
        name,
        {
          dtype,
          shape,
          data_offsets: [from, to],
        },
      ]) => {
        return { name, dtype, shape, path, start: start + from, end: start + to };
      },
    );
  } catch (cause) {
    throw new Error(`cannot read ${path}: ${messageOf(cause)}`, { cause });
  } finally {
    await file?.close();
  }
}

/** Throws unless the tensor can be read as floats. */
export function assertFloats({ name, dtype, shape, path, start, end }: StoredTensor): void {
  if (!Object.hasOwn(FLOAT_TYPES, dtype)) {
    const known = Object.keys(FLOAT_TYPES).join(', ');
    throw new Error(`the tensor "${name}" has the type ${dtype}. Supported: ${known}, without quantisation`);
  }
  if (lengthOf(shape) * FLOAT_TYPES[dtype as keyof typeof FLOAT_TYPES].BYTES_PER_ELEMENT !== end - start)
    throw new Error(`${path} is damaged: the tensor "${name}" does not have the size of its shape`);
}

function fromFloat16(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  if (exponent === 31 && fraction) return NaN;
  const size = exponent === 31 ? Infinity : exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
  return bits & 0x8000 ? -size : size;
}

/** The value of every float16 bit pattern, computed on first use. */
let float16Table: Float32Array | undefined;

/**
 * Calls `onPiece` with a tensor's values in order, a whole number of rows at a time, and the index of the first value.
 * BF16 values come as their raw bits. Each piece is overwritten by the next.
 */
export async function readPieces(
  tensor: StoredTensor,
  onPiece: (piece: Float32Array | Uint16Array, first: number) => void,
): Promise<void> {
  assertFloats(tensor);
  const { dtype, shape, path, start } = tensor;
  const [length, row] = [lengthOf(shape), lengthOf(shape.slice(1))];
  const step = Math.min(length, Math.ceil(PIECE_LENGTH / row) * row);
  const raw = new FLOAT_TYPES[dtype as keyof typeof FLOAT_TYPES](step || 0);
  const values = dtype === 'F16' || raw instanceof Float64Array ? new Float32Array(raw.length) : raw;
  const file = await open(path);
  try {
    for (let first = 0; first < length; first += step) {
      const count = Math.min(step, length - first);
      await readInto(file, bytesOf(raw.subarray(0, count)), start + first * raw.BYTES_PER_ELEMENT);
      if (dtype === 'F16') {
        float16Table ??= Float32Array.from({ length: 1 << 16 }, (_, bits) => fromFloat16(bits));
        for (let i = 0; i < count; i++) values[i] = float16Table[raw[i]];
      } else if (values !== raw) values.set(raw);
      onPiece(values.subarray(0, count), first);
    }
  } finally {
    await file.close();
  }
}

export async function readFloats(tensor: StoredTensor, into?: Float32Array): Promise<Float32Array> {
  // The shape is checked against the file before any memory is allocated for it.
  assertFloats(tensor);
  const target = into ?? new Float32Array(lengthOf(tensor.shape));
  const bits = new Uint32Array(target.buffer, target.byteOffset, target.length);
  await readPieces(tensor, (piece, first) => {
    if (piece instanceof Float32Array) target.set(piece, first);
    else for (let i = 0; i < piece.length; i++) bits[first + i] = piece[i] << 16;
  });
  return target;
}

export interface TensorSource {
  name: string;
  shape: number[];
  /** The values in order. Each piece is written before the next is asked for. */
  pieces(): Iterable<Float32Array>;
}

/** The bits of the nearest bfloat16 values. A tie goes to the even one, as in PyTorch. */
function toBfloat16(values: Float32Array): Uint16Array {
  const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
  const rounded = new Uint16Array(values.length);
  for (let i = 0; i < bits.length; i++)
    rounded[i] = Number.isNaN(values[i]) ? 0x7fc0 : (bits[i] + 0x7fff + ((bits[i] >>> 16) & 1)) >>> 16;
  return rounded;
}

/** Writes tensors as PyTorch would, atomically, holding only one piece at a time. */
export function writeTensors(
  path: string,
  tensors: readonly TensorSource[],
  dtype: 'F32' | 'BF16' = 'F32',
): Promise<void> {
  function* parts(): Iterable<Uint8Array> {
    const described = tensors.map(({ name, shape }) => ({ name, shape, dtype }));
    yield encodeHeader(described, { format: 'pt' });
    for (const tensor of tensors)
      for (const piece of tensor.pieces()) yield bytesOf(dtype === 'BF16' ? toBfloat16(piece) : piece);
  }
  return writeAtomically(path, parts());
}

/** Transposes a matrix that has `rows` rows. */
export function transposed<T extends Float32Array | Uint16Array>(values: T, rows: number): T {
  const result = values.slice() as T;
  const columns = values.length / rows;
  // Works on 16 rows at a time, so that both the source and the result stay in the CPU's cache.
  for (let block = 0; block < rows; block += 16) {
    const last = Math.min(rows, block + 16);
    for (let j = 0; j < columns; j++) for (let i = block; i < last; i++) result[j * rows + i] = values[i * columns + j];
  }
  return result;
}
