// Serializes plain data into chunks that are named by their hash. Each large array gets its own chunks, so copies of a
// member share them.
import { createHash } from 'node:crypto';
import { DefaultDeserializer, DefaultSerializer } from 'node:v8';
import { bytesOf, concatBytes } from '../core/arrays.js';
import { z } from '../core/options.js';
import { show } from '../core/text.js';

/**
 * Refers to a serialized value by the hashes of its chunks: first those of its structure, then those of each large
 * array.
 */
export type BlobRef = string[][];
/** Chunks by their hash. */
export type Chunks = Map<string, Buffer>;

export const blobRefSchema = z.array(z.array(z.string())).min(1);

/** The largest chunk. Redis blocks all other clients while it copies a value, so values are kept small. */
export const CHUNK_BYTES = 2 ** 22;
/** Smaller arrays are stored inline, since a hash and a look-up would cost more than sharing saves. */
const LARGE_BYTES = 2 ** 12;

const VIEWS = [
  ...[Uint8Array, Uint8ClampedArray, Int8Array, Uint16Array, Int16Array, Uint32Array, Int32Array],
  ...[Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView],
] as (new (
  buffer: ArrayBuffer,
) => ArrayBufferView)[];

export function hashOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('base64url');
}

class Packer extends DefaultSerializer {
  readonly large: Uint8Array[] = [];

  _writeHostObject(view: ArrayBufferView): void {
    const type = VIEWS.findIndex((View) => view instanceof View);
    if (type < 0) throw new TypeError(`${show(view)} is not plain data`);
    this.writeUint32(type);
    this.writeDouble(view.byteLength);
    if (view.byteLength < LARGE_BYTES) this.writeRawBytes(bytesOf(view));
    else this.large.push(bytesOf(view));
  }
}

class Unpacker extends DefaultDeserializer {
  constructor(
    structure: Buffer,
    private readonly large: Buffer[][],
  ) {
    super(structure);
  }

  _readHostObject(): ArrayBufferView {
    const [View, length] = [VIEWS[this.readUint32()], this.readDouble()];
    const parts = length < LARGE_BYTES ? [this.readRawBytes(length)] : (this.large.shift() ?? []);
    // The bytes are copied, so that the array owns its buffer and writing to it cannot change the chunks.
    const bytes = concatBytes(parts);
    if (!View || bytes.length !== length) throw new RangeError('an array does not match its pieces');
    return new View(bytes.buffer);
  }
}

/**
 * Serializes any value that could be posted to a thread. The chunks are views of the value's arrays, so store them
 * before the arrays change.
 */
export function pack(value: unknown): { ref: BlobRef; chunks: Chunks } {
  const packer = new Packer();
  packer.writeHeader();
  packer.writeValue(value);
  const chunks: Chunks = new Map();
  const ref = [packer.releaseBuffer(), ...packer.large].map(({ buffer, byteOffset, length }) =>
    Array.from({ length: Math.ceil(length / CHUNK_BYTES) }, (_, i) => {
      const chunk = Buffer.from(buffer, byteOffset + i * CHUNK_BYTES, Math.min(CHUNK_BYTES, length - i * CHUNK_BYTES));
      const hash = hashOf(chunk);
      chunks.set(hash, chunk);
      return hash;
    }),
  );
  return { ref, chunks };
}

/** The inverse of `pack`. `chunks` must hold every chunk that `ref` lists. */
export function unpack(ref: BlobRef, chunks: Chunks): unknown {
  const [structure, ...large] = ref.map((hashes) => hashes.map((hash) => chunks.get(hash) as Buffer));
  const unpacker = new Unpacker(Buffer.concat(structure), large);
  unpacker.readHeader();
  return unpacker.readValue();
}
