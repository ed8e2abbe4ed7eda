import { type Tensor, tf } from '../src/engine/index.js';

/** The mean of [rows] over the rows where `present` is 1, or 0 if there are none. Without `present`, over all rows. */
export function maskedMean(values: Tensor, present: Tensor | undefined): Tensor {
  return present ? tf.div(tf.sum(tf.mul(values, present)), tf.maximum(tf.sum(present), 1)) : tf.mean(values);
}
