// A message is its body's length, that length XOR `CHECK`, and the body. All numbers are little-endian.
// Node's body is a run of calls: a target, a method and a value. Python's is a value for each call.
// A value is a tag, then nothing, a number, or a length and that many bytes or items.
import { isPlainObject } from '../../src/core/options.js';
import { show } from '../../src/core/text.js';

const HANDSHAKE = Buffer.from('\0finch bridge 1\0');
const HEADER = 8;
const CHECK = 0x464e4348;
const MAX_BYTES = 2 ** 30;
const MAX_DEPTH = 32;

const [NULL, FALSE, TRUE, INT, FLOAT, TEXT, LIST, RECORD, ERROR, FIRST_ARRAY] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const ARRAYS = [Uint8Array, Int32Array, Float32Array, Float64Array];

/** An exception in Python. Its message ends with the traceback. */
export class PythonError extends Error {
  override readonly name = 'PythonError';
}

/** Encodes calls into one message. */
export class MessageWriter {
  private bytes = Buffer.allocUnsafe(1024);
  private at = HEADER;

  /** Adds a call. If `argument` is not plain data, throws and adds nothing. */
  add(objectId: number, method: number, argument: unknown): void {
    const start = this.at;
    try {
      this.reserve(8);
      this.at = this.bytes.writeUInt32LE(method, this.bytes.writeUInt32LE(objectId, start));
      this.writeValue(argument, 0);
    } catch (error) {
      this.at = start;
      throw error;
    }
  }

  /** Returns the message with the calls added so far, and starts an empty one. */
  finish(): Buffer {
    const size = this.at - HEADER;
    this.bytes.writeInt32LE(size ^ CHECK, this.bytes.writeInt32LE(size, 0));
    this.at = HEADER;
    return Buffer.from(this.bytes.subarray(0, HEADER + size));
  }

  private reserve(size: number): void {
    const end = this.at + size;
    if (end > MAX_BYTES) throw new RangeError('a message to Python is too large: the limit is 1 GiB');
    if (end > this.bytes.length) this.bytes = Buffer.concat([this.bytes], Math.min(2 * end, MAX_BYTES));
  }

  private writeTagged(tag: number, number: number): void {
    this.bytes[this.at] = tag;
    this.at = this.bytes.writeInt32LE(number, this.at + 1);
  }

  private writeSized(tag: number, data: Uint8Array): void {
    this.reserve(5 + data.length);
    this.writeTagged(tag, data.length);
    this.bytes.set(data, this.at);
    this.at += data.length;
  }

  private writeValue(value: unknown, depth: number): void {
    if (depth > MAX_DEPTH) throw new RangeError('a value for Python is nested too deeply, or holds itself');
    this.reserve(9);
    if (typeof value === 'number') {
      if (Object.is(value, value | 0)) this.writeTagged(INT, value);
      else {
        this.bytes[this.at] = FLOAT;
        this.at = this.bytes.writeDoubleLE(value, this.at + 1);
      }
    } else if (value === undefined || value === null) this.bytes[this.at++] = NULL;
    else if (typeof value === 'boolean') this.bytes[this.at++] = value ? TRUE : FALSE;
    else if (typeof value === 'string') this.writeSized(TEXT, Buffer.from(value));
    else if (Array.isArray(value)) {
      this.writeTagged(LIST, value.length);
      for (const item of value) this.writeValue(item, depth + 1);
    } else if (ArrayBuffer.isView(value) && 'length' in value) {
      const kind = ARRAYS.findIndex((type) => value instanceof type);
      if (kind < 0) this.writeValue(Array.from(value as Int8Array), depth);
      else this.writeSized(FIRST_ARRAY + kind, new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    } else if (isPlainObject(value)) {
      const entries = Object.entries(value).filter(([, item]) => item !== undefined);
      this.writeTagged(RECORD, entries.length);
      for (const entry of entries) for (const part of entry) this.writeValue(part, depth + 1);
    } else throw new TypeError(`only plain data can be sent to Python, got ${show(value)}`);
  }
}

/** Decodes the values of a message's body. They share no memory with the body. */
function decode(body: Buffer): unknown[] {
  let at = 0;
  const skip = (size: number): number => {
    if (size > body.length - at) throw new RangeError('a value runs past the end of its message');
    at += size;
    return at - size;
  };
  const readValue = (depth: number): unknown => {
    if (depth > MAX_DEPTH) throw new RangeError('values are nested too deeply');
    const tag = body[skip(1)];
    if (tag <= TRUE) return tag === NULL ? null : tag === TRUE;
    if (tag === INT) return body.readInt32LE(skip(4));
    if (tag === FLOAT) return body.readDoubleLE(skip(8));
    const size = body.readUInt32LE(skip(4));
    if (tag === LIST || tag === RECORD) {
      const items: unknown[] = [];
      for (let i = 0; i < size; i++)
        items.push(tag === LIST ? readValue(depth + 1) : [readKey(depth), readValue(depth + 1)]);
      return tag === LIST ? items : Object.fromEntries(items as [string, unknown][]);
    }
    const start = skip(size);
    if (tag === TEXT) return body.toString('utf8', start, at);
    if (tag === ERROR) return new PythonError(body.toString('utf8', start, at));
    const type = ARRAYS[tag - FIRST_ARRAY];
    if (!type || size % type.BYTES_PER_ELEMENT) throw new RangeError(`no value has the tag ${tag} and ${size} bytes`);
    if (type === Float32Array && size <= 64) {
      // V8 keeps an array this small on its heap, which costs far less than a buffer of its own.
      const values = new Float32Array(size / 4);
      for (let i = 0; i < values.length; i++) values[i] = body.readFloatLE(start + 4 * i);
      return values;
    }
    return new type(body.buffer.slice(body.byteOffset + start, body.byteOffset + at) as ArrayBuffer);
  };
  const readKey = (depth: number): unknown => {
    if (body[at] !== TEXT) throw new RangeError('a key is not text');
    return readValue(depth);
  };
  const values: unknown[] = [];
  while (at < body.length) values.push(readValue(0));
  return values;
}

/** Splits Python's output into messages. */
export class MessageReader {
  /**
   * Whether the bridge has sent its handshake. Earlier output is from a launcher or a start-up script, and is skipped.
   */
  hasHandshake = false;
  private chunks: Buffer[] = [];
  private size = 0;
  private needed = 0;

  /** The values of each message that `chunk` completes. Throws if one is damaged. */
  push(chunk: Buffer): unknown[][] {
    this.chunks.push(chunk);
    this.size += chunk.length;
    if (this.size < this.needed) return [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    if (!this.hasHandshake) {
      const found = rest.indexOf(HANDSHAKE);
      if (found < 0 && rest.length > 2 ** 20) throw new RangeError('it printed a megabyte and no greeting');
      if (found < 0) return [];
      this.hasHandshake = true;
      rest = rest.subarray(found + HANDSHAKE.length);
    }
    const messages: unknown[][] = [];
    for (this.needed = HEADER; rest.length >= HEADER; this.needed = HEADER) {
      const size = rest.readUInt32LE(0);
      // Without the check, a damaged length would leave the reader waiting for bytes that never come.
      if ((size ^ CHECK) !== rest.readInt32LE(4)) throw new RangeError('a header fails its check');
      if (size > MAX_BYTES) throw new RangeError(`a message of ${size} bytes is over the limit of 1 GiB`);
      this.needed += size;
      if (rest.length < this.needed) break;
      messages.push(decode(rest.subarray(HEADER, this.needed)));
      rest = rest.subarray(this.needed);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.size = rest.length;
    return messages;
  }
}
