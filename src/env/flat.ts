import { isList } from '../core/arrays.js';
import { isRecord } from '../core/options.js';
import { show, suggest } from '../core/text.js';
import { type Box, type Dict, maskSize, type Space, type SpaceValue, type Tuple } from './spaces.js';

/** Checks a value and copies it into a flat batch. Throws an error that says what is wrong with it. */
export type Writer = (value: unknown, out: Float32Array, offset: number) => void;

function expectList(value: unknown, length: number, name: string, space: Space): ArrayLike<unknown> {
  if (!isList(value)) throw new TypeError(`${name} must be an array for ${space}, got ${show(value)}`);
  if (value.length !== length) throw new RangeError(`${name} has ${value.length} values, but ${space} needs ${length}`);
  return value;
}

function expectChoice(value: unknown, n: number, name: string, index?: number): number {
  if (Number.isInteger(value) && (value as number) >= 0 && (value as number) < n) return value as number;
  const place = index === undefined ? name : `${name}[${index}]`;
  throw new RangeError(`${place} must be a whole number from 0 to ${n - 1}, got ${show(value)}`);
}

function boxWriter(space: Box, name: string): Writer {
  const { shape, size } = space;
  const unnest = (value: unknown, depth: number): unknown[] => {
    if (depth === shape.length) return [value];
    if (isList(value) && value.length === shape[depth])
      return Array.from(value).flatMap((item) => unnest(item, depth + 1));
    throw new RangeError(`${name} does not have the shape of ${space}: found ${show(value)} at depth ${depth}`);
  };
  return (value, out, offset) => {
    if ((value instanceof Uint8Array || value instanceof Uint8ClampedArray) && value.length === size)
      return out.set(value, offset);
    const nested =
      shape.length === 0 ? typeof value === 'number' : shape.length > 1 && Array.isArray(value) && isList(value[0]);
    const values = nested ? unnest(value, 0) : expectList(value, size, name, space);
    for (let i = 0; i < size; i++) {
      const item = values[i];
      if (typeof item !== 'number' || !Number.isFinite(Math.fround(item))) {
        throw new RangeError(`${name}[${i}] must be a finite float32 number, got ${show(item)}`);
      }
      out[offset + i] = item;
    }
  };
}

/** Makes the `Writer` for a space. `name` says what the values are, for error messages. */
export function writerFor(space: Space, name: string): Writer {
  switch (space.kind) {
    case 'Box':
      return boxWriter(space, name);
    case 'Discrete':
      return (value, out, offset) => {
        out[offset] = expectChoice(value, space.n, name);
      };
    case 'MultiDiscrete':
    case 'MultiBinary':
      return (value, out, offset) => {
        const values = expectList(value, space.size, name, space);
        for (let i = 0; i < space.size; i++) {
          const item = typeof values[i] === 'boolean' ? Number(values[i]) : values[i];
          out[offset + i] = expectChoice(item, space.kind === 'MultiBinary' ? 2 : space.nvec[i], name, i);
        }
      };
    default: {
      const parts = Object.entries(space.spaces).map(([key, part]) => ({
        key,
        size: part.size,
        write: writerFor(part, space.kind === 'Dict' ? `${name}.${key}` : `${name}[${key}]`),
      }));
      return (value, out, offset) => {
        if (space.kind === 'Tuple') expectList(value, parts.length, name, space);
        if (!isRecord(value)) throw new TypeError(`${name} must be an object for ${space}, got ${show(value)}`);
        let at = offset;
        for (const part of parts) {
          part.write(value[part.key], out, at);
          at += part.size;
        }
      };
    }
  }
}

/** The value at `offset` of a flat batch, in new plain arrays that the receiver may keep. */
export function readValue(space: Space, flat: ArrayLike<number>, offset: number): SpaceValue {
  if (space.kind === 'Discrete') return flat[offset];
  if (space.kind === 'Dict' || space.kind === 'Tuple') {
    let at = offset;
    const entries = Object.entries(space.spaces).map(([key, part]) => {
      at += part.size;
      return [key, readValue(part, flat, at - part.size)] as const;
    });
    return space.kind === 'Dict' ? Object.fromEntries(entries) : entries.map(([, value]) => value);
  }
  // Pushing onto an empty array reserves room for 17 numbers, which an environment's every step would pay for.
  if (space.size === 1) return [flat[offset]];
  const values: number[] = [];
  for (let i = 0; i < space.size; i++) values.push(flat[offset + i]);
  return values;
}

/**
 * Like a `Writer`, for action masks. A missing mask allows every action. If `ended` is set, the mask may allow none.
 */
export type MaskWriter = (mask: unknown, out: Float32Array, offset: number, ended?: boolean) => void;

/** Throws unless `mask` is a record for a Dict, or a list with an entry for each part of a Tuple. */
function assertMaskByPart(mask: unknown, space: Dict | Tuple, name: string): void {
  if (space.kind === 'Tuple') {
    if (Array.isArray(mask) && mask.length === space.spaces.length) return;
    throw new TypeError(`${name} must be a list with a mask or null for each part of ${space}, got ${show(mask)}`);
  }
  if (!isRecord(mask) || isList(mask))
    throw new TypeError(`${name} must be a record of masks for ${space}, got ${show(mask)}`);
  for (const key in mask)
    if (!Object.hasOwn(space.spaces, key))
      throw new TypeError(`${name} has the unknown key "${key}". ${suggest(key, Object.keys(space.spaces))}`);
}

function partsMaskWriter(space: Dict | Tuple, name: string): MaskWriter {
  const parts = Object.entries(space.spaces).map(([key, part]) => ({
    key,
    size: maskSize(part),
    write: maskWriterFor(part, space.kind === 'Dict' ? `${name}.${key}` : `${name}[${key}]`),
  }));
  return (mask, out, offset, ended) => {
    if (mask !== undefined && mask !== null) assertMaskByPart(mask, space, name);
    let at = offset;
    for (const { key, size, write } of parts) {
      write(isRecord(mask) ? mask[key] : undefined, out, at, ended);
      at += size;
    }
  };
}

/** The mask at `offset` of a flat batch, in the form that an environment gives. It shares memory with `flat`. */
export function readMask(space: Space, flat: Float32Array, offset: number): unknown {
  if (space.kind === 'Box') return undefined;
  if (space.kind !== 'Dict' && space.kind !== 'Tuple') return flat.subarray(offset, offset + maskSize(space));
  let at = offset;
  const entries = Object.entries(space.spaces).map(([key, part]) => {
    const mask = readMask(part, flat, at);
    at += maskSize(part);
    return [key, mask] as const;
  });
  return space.kind === 'Dict' ? Object.fromEntries(entries) : entries.map(([, mask]) => mask);
}

export function maskWriterFor(space: Space, name: string): MaskWriter {
  if (space.kind === 'Dict' || space.kind === 'Tuple') return partsMaskWriter(space, name);
  const size = maskSize(space);
  const groups = space.kind === 'Discrete' ? [space.n] : space.kind === 'MultiDiscrete' ? space.nvec : [];
  return (mask, out, offset, ended = false) => {
    if (mask === undefined || mask === null) {
      for (let i = 0; i < size; i++) out[offset + i] = 1;
      return;
    }
    if (size === 0) throw new TypeError(`${name} applies to discrete actions, not to ${space}`);
    const nested = space.kind === 'MultiDiscrete' && Array.isArray(mask) && isList(mask[0]);
    const given = nested
      ? mask.flatMap((part, i) => Array.from(expectList(part, groups[i], `${name}[${i}]`, space)))
      : mask;
    const values = expectList(given, size, name, space);
    for (let i = 0; i < size; i++) {
      const item = values[i];
      if (item !== 0 && item !== 1 && typeof item !== 'boolean') {
        throw new RangeError(`${name}[${i}] must be 0, 1, true or false, got ${show(item)}`);
      }
      out[offset + i] = item ? 1 : 0;
    }
    let start = offset;
    for (const n of groups) {
      let legal = 0;
      for (let i = 0; i < n; i++) legal += out[start + i];
      if (legal === 0 && !ended) throw new RangeError(`${name} leaves no legal action: ${show(mask)}`);
      if (legal === 0) out.fill(1, start, start + n);
      start += n;
    }
  };
}
