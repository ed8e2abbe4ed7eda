// Plain data as the bytes of a safetensors file, on any platform.
import { bytesOf } from '../core/arrays.js';
import { DAMAGED, isRecord } from '../core/options.js';
import { sha256 } from '../core/platform.js';
import { parseJson, show } from '../core/text.js';
import { decodeSafetensors, dtypeOf, encodeSafetensors, type TypedArray } from './safetensors.js';

/** A kind of file, and the newest version of it that this release writes and reads. */
export interface DocumentFormat {
  name: string;
  version: number;
}

const MAX_DEPTH = 64;

/** Turns plain data into JSON values. Typed arrays move to `tensors`; what JSON lacks becomes `{ $: type, value }`. */
function pack(value: unknown, path: string[], tensors: Map<string, TypedArray>): unknown {
  if (path.length > MAX_DEPTH)
    throw new TypeError(`${path.slice(0, 6).join('.')} is circular, or nested too deeply to be stored`);
  const tagged = (type: string, content?: unknown): unknown => ({ $: type, value: content });
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return tagged('number', '-0');
    return Number.isFinite(value) ? value : tagged('number', String(value));
  }
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
  if (value === undefined) return tagged('undefined');
  if (typeof value === 'bigint') return tagged('bigint', String(value));
  if (Array.isArray(value)) return Array.from(value, (item, i) => pack(item, [...path, String(i)], tensors));
  if (dtypeOf(value)) {
    let name = path.join('.');
    while (tensors.has(name)) name += '+';
    tensors.set(name, value as TypedArray);
    return tagged('tensor', name);
  }
  if (value instanceof Uint8ClampedArray) return tagged('clamped', pack(bytesOf(value), path, tensors));
  if (value instanceof ArrayBuffer) return tagged('buffer', pack(new Uint8Array(value), path, tensors));
  if (value instanceof Map) return tagged('map', pack([...value], path, tensors));
  if (value instanceof Set) return tagged('set', pack([...value], path, tensors));
  if (value instanceof Date) return tagged('date', pack(value.getTime(), path, tensors));
  if (Object.prototype.toString.call(value) !== '[object Object]')
    throw new TypeError(`${path.join('.')} cannot be stored: ${show(value)}`);
  const entries = Object.entries(value).map(([key, item]) => [key, pack(item, [...path, key], tensors)]);
  return '$' in (value as object) ? tagged('object', entries) : Object.fromEntries(entries);
}

const isPairs = (value: unknown): value is [unknown, unknown][] =>
  Array.isArray(value) && value.every((pair) => Array.isArray(pair) && pair.length === 2);

/** Restores a value that `pack` stored as `{ $: type, value }`. `take` returns a tensor by its name. */
function untag(type: unknown, value: unknown, take: (name: string) => TypedArray): unknown {
  if (type === 'undefined') return undefined;
  if (type === 'number' && typeof value === 'string') return Number(value);
  if (type === 'bigint' && typeof value === 'string' && /^-?\d{1,100000}$/.test(value)) return BigInt(value);
  if (type === 'tensor' && typeof value === 'string') return take(value);
  if (type === 'clamped' && value instanceof Uint8Array) return new Uint8ClampedArray(value.buffer);
  if (type === 'buffer' && value instanceof Uint8Array) return value.buffer;
  if (type === 'map' && isPairs(value)) return new Map(value);
  if (type === 'set' && Array.isArray(value)) return new Set(value);
  if (type === 'date' && typeof value === 'number') return new Date(value);
  if (type === 'object' && isPairs(value) && value.every(([key]) => typeof key === 'string'))
    return Object.fromEntries(value);
  throw new Error(`${DAMAGED}: it gives the type ${show(type)} to ${show(value)}`);
}

function unpack(data: unknown, tensors: Map<string, TypedArray>): unknown {
  // Each tensor may be used once, as `pack` wrote it, so that no two arrays of the result share memory.
  const take = (name: string): TypedArray => {
    const tensor = tensors.get(name);
    if (!tensor) throw new Error(`${DAMAGED}: the tensor ${show(name)} is missing, or used twice`);
    tensors.delete(name);
    return tensor;
  };
  const walk = (packed: unknown, depth: number): unknown => {
    // One level of the original data takes up to three levels of JSON.
    if (depth > 4 * MAX_DEPTH) throw new Error(`${DAMAGED}: it is nested too deeply`);
    if (Array.isArray(packed)) return packed.map((item) => walk(item, depth + 1));
    if (!isRecord(packed)) return packed;
    if ('$' in packed) return untag(packed.$, walk(packed.value, depth + 1), take);
    return Object.fromEntries(Object.entries(packed).map(([key, item]) => [key, walk(item, depth + 1)]));
  };
  return walk(data, 0);
}

function checksum(tensors: ReadonlyMap<string, TypedArray>): string {
  const hash = sha256.get()();
  for (const [, array] of [...tensors].sort(([a], [b]) => (a < b ? -1 : 1))) hash.update(bytesOf(array));
  return hash.digest('hex');
}

/**
 * Encodes plain data as the byte chunks of one safetensors file: typed arrays are its tensors, and the rest is JSON under the
 * metadata key `finch`. The chunks are views of the arrays, so write them before the arrays change.
 */
export function encodeDocument(format: DocumentFormat, data: unknown): Uint8Array[] {
  const tensors = new Map<string, TypedArray>();
  const packed = pack(data, [], tensors);
  const description = { format: format.name, version: format.version, sha256: checksum(tensors), data: packed };
  return encodeSafetensors(tensors, { finch: JSON.stringify(description) });
}

/** The data in the bytes that `encodeDocument` made. Error messages complete the sentence "Cannot read it: ...". */
export function decodeDocument(format: DocumentFormat, file: Uint8Array): unknown {
  const { metadata, names, read } = decodeSafetensors(file);
  if (metadata.finch === undefined) throw new Error(`it is a safetensors file, but not a Finch ${format.name}`);
  const description = parseJson(metadata.finch);
  if (
    !isRecord(description) ||
    typeof description.format !== 'string' ||
    typeof description.version !== 'number' ||
    !(description.version >= 1)
  ) {
    throw new Error(DAMAGED);
  }
  if (description.format !== format.name)
    throw new Error(`it is a Finch ${description.format} file, not a Finch ${format.name} file`);
  if (description.version > format.version) {
    throw new Error(
      `it has format version ${description.version}, from a newer Finch. This one reads up to version ${format.version}: upgrade finch-rl`,
    );
  }
  const tensors = new Map(names.map((name) => [name, read(name)]));
  if (checksum(tensors) !== description.sha256)
    throw new Error('it is damaged: its tensors do not match their checksum');
  return unpack(description.data, tensors);
}
