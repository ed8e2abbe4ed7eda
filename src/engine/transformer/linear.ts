// Products with a frozen matrix. `count`, an int32 scalar, is how many rows to compute. The others are zeros, at no
// cost.
import { type Matrix, unpackFrozen } from '../frozen.js';
import { pick, stopGradient, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, firstRowsMask, keepRows, traceKernel } from './common.js';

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
      () => ({ value: traceKernel('FinchLinear', { x, packed, count }, { form, transposed: false }), saved: [] }),
      (dy) => [traceKernel('FinchLinear', { x: dy, packed, count }, { form, transposed: true })],
    );
  }
  return tf.tidy(() => keepRows(tf.matMul(x, unpack(matrix), false, true), firstRowsMask(tokens, count)));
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
        const [value, gradient] = traceKernel<Tensor[]>(
          'FinchLogProbs',
          { hidden, packed, targets, temperature, count },
          { form },
        );
        return { value, saved: [gradient] };
      },
      (dy, [gradient]) => [tf.mul(gradient, tf.expandDims(keepRows(dy, firstRowsMask(tokens, count)), 1))],
    );
  }
  return tf.tidy(() => {
    const active = firstRowsMask(tokens, count);
    const logits = tf.div(linear(hidden, matrix, count), stopGradient(temperature));
    return keepRows(pick(tf.logSoftmax(logits), tf.where(active, targets, tf.zerosLike(targets))), active);
  });
}
