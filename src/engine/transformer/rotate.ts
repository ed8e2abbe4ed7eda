import { stopGradient, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, traceKernel } from './common.js';

/**
 * Rotary position embedding of x [tokens, heads, size], by angles [tokens, size / 2]. Elements i and i + size / 2 of a
 * head are rotated as a pair. Differentiable in x only.
 */
export function rotate(x: Tensor, cos: Tensor, sin: Tensor): Tensor {
  const [tokens, , size] = expectShape("rotate's x", x, ['tokens', 'heads', 'size']);
  expectShape("rotate's cos", cos, [tokens, size / 2]);
  expectShape("rotate's sin", sin, [tokens, size / 2]);
  if (isTracing()) {
    return withGradient(
      [x],
      () => ({ value: traceKernel('FinchRotate', { x, cos, sin }, { transposed: false }), saved: [] }),
      (dy) => [traceKernel('FinchRotate', { x: dy, cos, sin }, { transposed: true })],
    );
  }
  return tf.tidy(() => {
    const [c, s] = [cos, sin].map((angles) => tf.expandDims(stopGradient(angles), 1));
    const [a, b] = tf.split(x, 2, 2);
    return tf.concat([tf.sub(tf.mul(a, c), tf.mul(b, s)), tf.add(tf.mul(b, c), tf.mul(a, s))], 2);
  });
}
