// Each operation in this folder has two forms: a kernel of its own under a trace, and plain TF.js when run eagerly.
import { select } from '../helpers.js';
import type { DType } from '../instructions.js';
import { type Tensor, tf } from '../tf.js';
import type { Shape } from '../view.js';

/** Adds one of the kernels of lower/transformer.ts to the current trace. */
export function traceKernel<T extends Tensor | Tensor[] = Tensor>(
  kernel: string,
  inputs: Record<string, Tensor>,
  attrs: object = {},
): T {
  return tf.engine().runKernel(kernel, inputs, attrs as never) as T;
}

/** Throws unless x has this type and shape, in which a name stands for any positive length. Returns x's shape. */
export function expectShape(
  what: string,
  x: Tensor,
  shape: readonly (number | string)[],
  dtype: DType = 'float32',
): Shape {
  const fits = (length: number, axis: number) =>
    typeof shape[axis] === 'string' ? length > 0 : length === shape[axis];
  if (x.dtype === dtype && x.rank === shape.length && x.shape.every(fits)) return x.shape;
  throw new TypeError(`${what} must be ${dtype} [${shape}], not ${x.dtype} [${x.shape}].`);
}

/** Whether each of `rows` rows is among the first `count`. */
export function firstRowsMask(rows: number, count: Tensor): Tensor {
  return tf.less(tf.range(0, rows, 1, 'int32'), count);
}

/** Zeroes the rows of x that `kept` does not mark, even if they hold NaN. */
export function keepRows(x: Tensor, kept: Tensor): Tensor {
  const column = x.shape.map((length, axis) => (axis === 0 ? length : 1));
  return select(tf.reshape(kept, column), x, 0);
}
