// Products with a frozen matrix. `count` is an int32 scalar: the rows from there on are zeros, and cost nothing.
import { type Matrix, unpackFrozen } from '../frozen.js';
import { pick, stopGradient, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, isCounted, keepRows, record } from './common.js';

function unpack({ packed, ...form }: Matrix): Tensor {
  if (packed.rank === 2) return packed;
  return tf.tensor(unpackFrozen({ ...form, data: packed.dataSync<'float32'>() }), [form.rows, form.columns]);
}

/** x [tokens, columns] times the matrix's transpose, which gives [tokens, rows]. */
export function linear(x: Tensor, matrix: Matrix, count: Tensor): Tensor {
  const { packed, ...form } = matrix;
  const [tokens] = expectShape("linear's x", x, ['tokens', form.columns]);
  expectShape("linear's count", count, [], 'int32');
  if (isTracing()) {
    return withGradient(
      [x],
      () => ({ value: record('FinchLinear', { x, packed, count }, { form, transposed: false }), saved: [] }),
      (dy) => [record('FinchLinear', { x: dy, packed, count }, { form, transposed: true })],
    );
  }
  return tf.tidy(() => keepRows(tf.matMul(x, unpack(matrix), false, true), isCounted(tokens, count)));
}

/**
 * Each row's `logSoftmax(linear(hidden, matrix) / temperature)[target]`. Differentiable in `hidden` only. The kernel
 * holds only a block of the logits at a time.
 */
export function tokenLogProbs(
  hidden: Tensor,
  matrix: Matrix,
  targets: Tensor,
  temperature: Tensor,
  count: Tensor,
): Tensor {
  const { packed, ...form } = matrix;
  const [tokens] = expectShape("tokenLogProbs's hidden", hidden, ['tokens', form.columns]);
  expectShape("tokenLogProbs's targets", targets, [tokens], 'int32');
  expectShape("tokenLogProbs's temperature", temperature, []);
  expectShape("tokenLogProbs's count", count, [], 'int32');
  if (isTracing()) {
    return withGradient(
      [hidden],
      () => {
        const [value, slope] = record<Tensor[]>(
          'FinchLogProbs',
          { hidden, packed, targets, temperature, count },
          { form },
        );
        return { value, saved: [slope] };
      },
      (dy, [slope]) => [tf.mul(slope, tf.expandDims(keepRows(dy, isCounted(tokens, count)), 1))],
    );
  }
  return tf.tidy(() => {
    const counted = isCounted(tokens, count);
    const logits = tf.div(linear(hidden, matrix, count), stopGradient(temperature));
    return keepRows(pick(tf.logSoftmax(logits), tf.where(counted, targets, tf.zerosLike(targets))), counted);
  });
}
