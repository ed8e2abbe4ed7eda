// Plain data as content-hashed pieces. Large arrays are pieces of their own, so copies of a member share theirs.
import { createHash } from 'node:crypto';
import { DefaultDeserializer, DefaultSerializer } from 'node:v8';
import { bytesOf } from '../core/arrays.js';
import { z } from '../core/options.js';
import { show } from '../core/text.js';

/** The hashes of a value's pieces: first those of its structure, then those of each large array. */
export type Parcel = string[][];
export type Pieces = Map<string, Buffer>;

export const parcelSchema = z.array(z.array(z.string())).min(1);

/** Redis serves no one else while it copies a value, so none is large. */
export const PIECE_BYTES = 2 ** 22;
/** Below this, a hash and a look-up cost more than sharing could save. */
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
    if (!View || parts.reduce((total, part) => total + part.length, 0) !== length)
      throw new RangeError('an array does not match its pieces');
    // A copy, so that it has a buffer of its own and the pieces stay as they are.
    const bytes = new Uint8Array(length);
    let at = 0;
    for (const part of parts) {
      bytes.set(part, at);
      at += part.length;
    }
    return new View(bytes.buffer);
  }
}

/** Takes what can go to a thread. The pieces are views of the value's arrays, so store them before those change. */
export function pack(value: unknown): { parcel: Parcel; pieces: Pieces } {
  const packer = new Packer();
  packer.writeHeader();
  packer.writeValue(value);
  const pieces: Pieces = new Map();
  const parcel = [packer.releaseBuffer(), ...packer.large].map(({ buffer, byteOffset, length }) =>
    Array.from({ length: Math.ceil(length / PIECE_BYTES) }, (_, i) => {
      const piece = Buffer.from(buffer, byteOffset + i * PIECE_BYTES, Math.min(PIECE_BYTES, length - i * PIECE_BYTES));
      const hash = hashOf(piece);
      pieces.set(hash, piece);
      return hash;
    }),
  );
  return { parcel, pieces };
}

/** `pieces` must hold all that the parcel names. */
export function unpack(parcel: Parcel, pieces: Pieces): unknown {
  const [structure, ...large] = parcel.map((hashes) => hashes.map((hash) => pieces.get(hash) as Buffer));
  const unpacker = new Unpacker(Buffer.concat(structure), large);
  unpacker.readHeader();
  return unpacker.readValue();
}
