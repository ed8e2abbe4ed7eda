import { sharedMemory } from '../core/arrays.js';
import type { Tensor } from './tf.js';

/**
 * A matrix of weights that is never trained, packed once for the kernels. It is plain data: a thread that receives
 * it shares its memory.
 *
 * Rows are grouped in panels of 32, the last padded with zeros. A panel holds its columns one after another, so a
 * product reads it front to back. A float32 column is 32 words. A bfloat16 column is 16: word `i` has row `i` in its
 * low half and row `16 + i` in its high half, so a shift and a mask widen it at any vector width.
 */
export interface Frozen {
  /** The number of outputs of a product with the matrix. */
  rows: number;
  /** The number of inputs of a product with the matrix. */
  columns: number;
  /** The precision in which the weights are stored. Arithmetic is float32 either way. */
  precision: 'float32' | 'bfloat16';
  data: Float32Array;
}

/** A frozen matrix's size and precision, which is all that compiling a program needs. */
export type MatrixForm = Omit<Frozen, 'data'>;

/** A frozen matrix as an operand of a program. */
export interface Matrix extends MatrixForm {
  /** The words of `Frozen.data` or, on a GPU, the values: [rows, columns]. */
  packed: Tensor;
}

const PANEL = 32;
const HALF = PANEL / 2;

export function frozenBytes(rows: number, columns: number, precision: Frozen['precision']): number {
  return Math.ceil(rows / PANEL) * PANEL * columns * (precision === 'bfloat16' ? 2 : 4);
}

/** The shape of the operand that holds a matrix's words. */
export function packedShape({ rows, columns, precision }: MatrixForm): number[] {
  return [Math.ceil(rows / PANEL), columns, precision === 'bfloat16' ? HALF : PANEL];
}

/** A matrix of zeros, to be filled by `writeRows`. */
export function createFrozen(rows: number, columns: number, precision: Frozen['precision']): Frozen {
  if (![rows, columns].every((size) => Number.isInteger(size) && size > 0)) {
    throw new RangeError(
      `A frozen matrix needs a positive whole number of rows and columns; got ${rows} x ${columns}.`,
    );
  }
  const data = new Float32Array(sharedMemory(frozenBytes(rows, columns, precision)));
  return { rows, columns, precision, data };
}

/** A view of float32 values as their bits. */
const wordsOf = (values: Float32Array) => new Int32Array(values.buffer, values.byteOffset, values.length);

/** The index of a row's first element, in elements of the stored precision. Its others follow `PANEL` apart. */
function rowStart({ columns, precision }: Frozen, row: number): number {
  const lane = row % PANEL;
  return (row - lane) * columns + (precision === 'float32' ? lane : 2 * (lane % HALF) + Math.floor(lane / HALF));
}

function checkRows(matrix: Frozen, first: number, count: number): void {
  if (!Number.isInteger(first) || first < 0 || first + count > matrix.rows) {
    throw new RangeError(`Rows ${first} to ${first + count - 1} are not all among the matrix's ${matrix.rows}.`);
  }
}

/** Stores whole rows, given row-major: float32 values for a float32 matrix, and BF16 bits for a bfloat16 one. */
export function writeRows(matrix: Frozen, firstRow: number, values: Float32Array | Uint16Array): void {
  const { columns, precision, data } = matrix;
  const count = values.length / columns;
  if (!Number.isInteger(count)) throw new RangeError(`${values.length} values are not whole rows of ${columns}.`);
  checkRows(matrix, firstRow, count);
  if (values instanceof Uint16Array !== (precision === 'bfloat16')) {
    throw new TypeError(`A ${precision} matrix is not written from a ${values.constructor.name}.`);
  }
  if (values instanceof Float32Array) {
    for (let i = 0; i < count; i++) {
      for (let k = 0, at = rowStart(matrix, firstRow + i); k < columns; k++, at += PANEL) {
        data[at] = values[i * columns + k];
      }
    }
    return;
  }
  const halves = new Uint16Array(data.buffer, data.byteOffset, 2 * data.length);
  for (let i = 0; i < count; i++) {
    for (let k = 0, at = rowStart(matrix, firstRow + i); k < columns; k++, at += PANEL) {
      halves[at] = values[i * columns + k];
    }
  }
}

/** Copies one row, as float32, to `to` from `offset` on. */
export function readRow(matrix: Frozen, row: number, to: Float32Array, offset: number): void {
  const { columns, precision, data } = matrix;
  checkRows(matrix, row, 1);
  const start = rowStart(matrix, row);
  if (precision === 'float32') {
    for (let k = 0; k < columns; k++) to[offset + k] = data[start + k * PANEL];
    return;
  }
  const halves = new Uint16Array(data.buffer, data.byteOffset, 2 * data.length);
  const words = wordsOf(to);
  for (let k = 0; k < columns; k++) words[offset + k] = halves[start + k * PANEL] << 16;
}

/** The values of a frozen matrix as float32, row-major. */
export function unpackFrozen(matrix: Frozen): Float32Array {
  const { rows, columns } = matrix;
  const values = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) readRow(matrix, row, values, row * columns);
  return values;
}
