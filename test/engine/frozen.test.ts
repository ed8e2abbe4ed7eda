import { expect, it } from 'vitest';
import { createFrozen, type Frozen, frozenBytes, readRow, writeRows } from '#src/engine/index.js';
import { values } from './oracle.js';

const [ROWS, COLUMNS] = [70, 5];

function readAll(matrix: Frozen): Float32Array {
  const all = new Float32Array(ROWS * COLUMNS);
  for (let row = 0; row < ROWS; row++) readRow(matrix, row, all, row * COLUMNS);
  return all;
}

it.each(['float32', 'bfloat16'] as const)('gives back the %s rows that were written, through a clone', (precision) => {
  const words = new Uint32Array(values(ROWS * COLUMNS, 1).buffer).map((bits) => bits & 0xffff0000);
  const expected = new Float32Array(words.buffer);
  const stored = precision === 'float32' ? expected : Uint16Array.from(words, (bits) => bits >>> 16);
  const matrix = createFrozen(ROWS, COLUMNS, precision);
  const clone = structuredClone(matrix);
  writeRows(matrix, 19, stored.subarray(19 * COLUMNS));
  writeRows(matrix, 0, stored.subarray(0, 19 * COLUMNS));
  expect(readAll(clone)).toEqual(expected);
  expect(matrix.data.byteLength).toBe(frozenBytes(ROWS, COLUMNS, precision));
});

it('refuses rows that do not fit', () => {
  const matrix = createFrozen(ROWS, COLUMNS, 'float32');
  expect(() => writeRows(matrix, 69, new Float32Array(10))).toThrow(/Rows 69 to 70/);
  expect(() => writeRows(matrix, 0, new Float32Array(7))).toThrow(/not whole rows/);
  expect(() => writeRows(matrix, 0, new Uint16Array(5))).toThrow(/not written from a Uint16Array/);
  expect(() => readRow(matrix, -1, new Float32Array(5), 0)).toThrow(RangeError);
  expect(() => createFrozen(0, 5, 'float32')).toThrow(RangeError);
});
