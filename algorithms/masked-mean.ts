import { type Tensor, tf } from '../src/engine/index.js';

/** The mean of [rows] over those in which an agent is present, or 0 if it is in none. By default, over all. */
export function meanOver(values: Tensor, present: Tensor | undefined): Tensor {
  return present ? tf.div(tf.sum(tf.mul(values, present)), tf.maximum(tf.sum(present), 1)) : tf.mean(values);
}
