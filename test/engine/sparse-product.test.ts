// The addon skips the zeros of a product's first factor when there are many. A row at a time, it never does.
import { describe, expect, it } from 'vitest';
import { Random } from '#src/core/random.js';
import { jit, type Tensor, tf } from '#src/engine/index.js';

process.env.FINCH_KERNELS = 'native';

const random = new Random(1);
const matrix = (rows: number, columns: number, density: number) =>
  Float32Array.from({ length: rows * columns }, () => (random.uniform() < density ? random.normal() : 0));
const layer = jit((a: Tensor, b: Tensor, bias: Tensor, transposeA: boolean, transposeB: boolean) =>
  tf.relu(tf.add(tf.matMul(a, b, transposeA, transposeB), bias)),
);
const product = jit((a: Tensor, b: Tensor) => tf.matMul(a, b));
const transposed = jit((x: Tensor) => tf.transpose(x));

describe.each([
  [33, 64, 32],
  [64, 64, 100],
  [101, 128, 64],
  [281, 64, 131],
])('%i × %i, over %i terms', (m, n, k) => {
  const [a, b, bias] = [
    tf.tensor(matrix(m, k, 0.3), [m, k]),
    tf.tensor(matrix(k, n, 1), [k, n]),
    tf.tensor(matrix(1, n, 1)),
  ];

  it('has the bits of its rows computed one by one, in each layout', () => {
    const values = a.dataSync();
    const rows = Array.from({ length: m }, (_, i) => tf.tensor(values.slice(i * k, (i + 1) * k), [1, k]));
    const expected = Float32Array.from(rows.flatMap((row) => [...layer(row, b, bias, false, false).dataSync()]));
    for (const transposeA of [false, true])
      for (const transposeB of [false, true]) {
        const result = layer(
          transposeA ? transposed(a) : a,
          transposeB ? transposed(b) : b,
          bias,
          transposeA,
          transposeB,
        );
        expect((result.dataSync() as Float32Array).findIndex((value, i) => !Object.is(value, expected[i]))).toBe(-1);
      }
  });

  it('gives NaN where TF.js does, for zero times infinity and for a NaN in either factor', () => {
    const [left, right] = [Float32Array.from(a.dataSync()), Float32Array.from(b.dataSync())];
    left[2 * k + 5] = NaN;
    right[3] = Infinity;
    right[k * n - 1] = NaN;
    const factors = [tf.tensor(left, [m, k]), tf.tensor(right, [k, n])] as const;
    const nans = (x: Tensor) => Array.from(x.dataSync(), (value) => Number(Number.isNaN(value))).join('');
    expect(nans(product(...factors))).toBe(nans(tf.matMul(...factors)));
  });
});
