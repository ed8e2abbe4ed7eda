import { isList, lengthOf } from '../core/arrays.js';
import { isRecord } from '../core/options.js';
import { show } from '../core/text.js';
import type { LeafSpace, Space } from '../env/spaces.js';

/** One array of a dataset, in memory or in a file, which is read a few rows at a time. */
export interface Column {
  /** The column's name in error messages. */
  name: string;
  rows: number;
  /** The shape of one row. */
  shape: readonly number[];
  /** The values of the rows from `start` up to `end`, flat and unchecked. */
  read(start: number, end: number): ArrayLike<unknown>;
  /** One row, if it is stored as bytes. Such rows may differ in length. */
  bytes?(row: number): Uint8Array | undefined;
}

/**
 * One quantity of a step, such as the observation: a single column, or one for each part of a Dict or Tuple, in order.
 */
export type Field = readonly Column[];

/** A column, or the named parts of a Dict or Tuple value. */
export type ColumnTree = Column | Map<string, ColumnTree>;

export function widthOf(field: Field): number {
  return field.reduce((total, column) => total + lengthOf(column.shape), 0);
}

/** `rows` rows of each column, from `first` on. */
export function sliceField(field: Field, first: number, rows: number): Field {
  return field.map((column) => ({ ...column, rows, read: (start, end) => column.read(first + start, first + end) }));
}

export function assertRows(field: Field, rows: number, reason: string): void {
  for (const { name, rows: found } of field) {
    if (found === rows) continue;
    throw new RangeError(`${name} has ${found} rows, but ${reason}: they part at row ${Math.min(found, rows)}`);
  }
}

function assertShape({ name, shape }: Column, space: Space): void {
  const axes = (lengths: readonly number[]): number[] => lengths.filter((length) => length !== 1);
  // Axes are compared too, since a channels-first image has as many values as a channels-last one.
  const permuted = space.kind === 'Box' && axes(shape).length > 1 && `${axes(shape)}` !== `${axes(space.shape)}`;
  if (lengthOf(shape) !== space.size || (permuted && axes(space.shape).length > 1)) {
    throw new RangeError(`${name}, row 0: the shape [${shape.join(', ')}] does not fit ${space}`);
  }
}

/** The shape of one value of a space that is not a Dict or Tuple. A Discrete value is a scalar. */
export function leafShape(space: LeafSpace): readonly number[] {
  return space.kind === 'Box' ? space.shape : space.kind === 'Discrete' ? [] : [space.size];
}

/** The parts of a Dict or Tuple space, by key. Any other space has none. */
export function partsOf(space: Space | undefined): Map<string, Space> {
  return new Map(space && 'spaces' in space ? Object.entries(space.spaces) : []);
}

/** The key of a part in its space. Minari's HDF5 files name a Tuple's parts _index_0, _index_1 and so on. */
export const partName = (key: string): string => key.replace(/^_index_(?=\d+$)/, '');

/** A tree's columns in the order of a flat batch. Throws if they don't fit `space`. */
export function fieldOf(name: string, tree: ColumnTree, space?: Space): Field {
  if (!(tree instanceof Map)) {
    if (space) assertShape(tree, space);
    if (lengthOf(tree.shape) === 0 && tree.rows > 0) throw new RangeError(`${name}, row 0: there are no values`);
    return [tree];
  }
  const parts = new Map([...tree].map(([key, part]) => [partName(key), part]));
  if (parts.size === 0) throw new TypeError(`${name} is empty`);
  const mismatch = () => new TypeError(`${name} has the parts ${[...parts.keys()].join(', ')}, unlike ${space}`);
  if (space && space.kind !== 'Dict' && space.kind !== 'Tuple') throw mismatch();
  // The keys pass through an object so that integer keys come first, as they do in a Dict space.
  const sorted = Object.fromEntries([...parts.keys()].sort().map((key) => [key, undefined]));
  const wanted = Object.entries<Space | undefined>(space ? { ...(space.spaces as Record<string, Space>) } : sorted);
  if (wanted.length !== parts.size) throw mismatch();
  return wanted.flatMap(([key, inner]) => {
    const part = parts.get(key);
    if (!part) throw mismatch();
    return fieldOf(`${name}.${key}`, part, inner);
  });
}

function flatten(value: unknown, out: unknown[]): unknown[] {
  if (!isList(value)) out.push(value);
  else for (let i = 0; i < value.length; i++) flatten(value[i], out);
  return out;
}

function shapeOf(value: unknown): number[] {
  return isList(value) ? [value.length, ...(value.length > 0 ? shapeOf(value[0]) : [])] : [];
}

/** A list with one value for each row, as a tree. The values may be numbers, nested lists or records. */
export function treeOfRows(name: string, rows: ArrayLike<unknown>, space?: Space): ColumnTree {
  const first = rows[0];
  const isTuple =
    space?.kind === 'Tuple' && Array.isArray(first) && first.length === space.spaces.length && first.some(isRecord);
  if (isRecord(first) && (isTuple || !isList(first))) {
    const keys = Object.keys(first);
    const inner = partsOf(space);
    const part = (key: string): unknown[] =>
      Array.from(rows, (value, row) => {
        if (isRecord(value) && key in value && Object.keys(value).length === keys.length) return value[key];
        throw new TypeError(`${name}, row ${row}: ${show(value)} must have the parts of row 0: ${keys.join(', ')}`);
      });
    return new Map(keys.map((key) => [key, treeOfRows(`${name}.${key}`, part(key), inner.get(key))]));
  }
  const width = flatten(first, []).length;
  const shape = shapeOf(first);
  return {
    name,
    rows: rows.length,
    shape: lengthOf(shape) === width ? shape : [width],
    bytes: (row) => (rows[row] instanceof Uint8Array ? rows[row] : undefined),
    read(start, end) {
      const values: unknown[] = [];
      for (let row = start; row < end; row++) {
        const found = flatten(rows[row], values).length - (row - start) * width;
        if (found !== width) throw new RangeError(`${name}, row ${row}: ${found} values, but row 0 has ${width}`);
      }
      return values;
    },
  };
}

const BLOCK_VALUES = 2 ** 20;

/** Writes a field as float32 rows at the start of `out`. Reads in blocks, so that the data is never in memory twice. */
export async function copyField(field: Field, out: Float32Array, afterBlock: () => Promise<void>): Promise<void> {
  const stride = widthOf(field);
  let offset = 0;
  for (const column of field) {
    const width = lengthOf(column.shape);
    const block = Math.ceil(BLOCK_VALUES / width);
    for (let start = 0; start < column.rows; start += block) {
      const end = Math.min(start + block, column.rows);
      copyBlock(column.name, column.read(start, end), { start, end, width, stride }, out.subarray(offset));
      await afterBlock();
    }
    offset += width;
  }
}

function copyBlock(
  name: string,
  values: ArrayLike<unknown>,
  { start, end, width, stride }: Record<'start' | 'end' | 'width' | 'stride', number>,
  out: Float32Array,
): void {
  for (let row = start, from = 0; row < end; row++) {
    for (let i = 0; i < width; i++) {
      const value = values[from++];
      const isNumeric = typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
      const number = isNumeric ? Math.fround(Number(value)) : Number.NaN;
      if (!Number.isFinite(number)) {
        const place = width > 1 ? `row ${row}, element ${i}` : `row ${row}`;
        throw new RangeError(`${name}, ${place}: must be a finite float32 number, got ${show(value)}`);
      }
      out[row * stride + i] = number;
    }
  }
}
