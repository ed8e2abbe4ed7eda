import { readRow } from '#src/engine/index.js';

/** A loaded tensor's values, in the order that its file has them. */
export function storedValues({ matrices, vectors }, name) {
  if (vectors[name]) return vectors[name];
  const matrix = matrices[name.replace(/\.weight$/, '')];
  const { rows, columns } = matrix;
  const values = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) readRow(matrix, row, values, row * columns);
  if (!name.startsWith('transformer.h.')) return values;
  return values.map((_, i) => values[(i % rows) * columns + Math.floor(i / rows)]);
}

export function largestGap(a, b) {
  return a.length === b.length ? a.reduce((gap, value, i) => Math.max(gap, Math.abs(value - b[i])), 0) : Infinity;
}
