import { withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, traceKernel } from './common.js';

/** silu(gate) * up. */
export function swiglu(gate: Tensor, up: Tensor): Tensor {
  expectShape("swiglu's gate", gate, gate.shape);
  expectShape("swiglu's up", up, gate.shape);
  if (!isTracing()) return tf.tidy(() => tf.mul(tf.mul(gate, tf.sigmoid(gate)), up));
  return withGradient(
    [gate, up],
    () => ({ value: traceKernel('FinchSwiglu', { gate, up }), saved: [] }),
    (dy) => [traceKernel('FinchSwigluGrad', { gate, up, dy }), traceKernel('FinchSwiglu', { gate, up: dy })],
  );
}

/** GELU in its tanh form, which GPT-2 calls gelu_new. */
export function gelu(x: Tensor): Tensor {
  expectShape("gelu's x", x, x.shape);
  if (isTracing()) {
    return withGradient(
      [x],
      () => ({ value: traceKernel('FinchGelu', { x }), saved: [] }),
      (dy) => [traceKernel('FinchGeluGrad', { x, dy })],
    );
  }
  return tf.tidy(() => {
    const cubic = tf.add(x, tf.mul(0.044715, tf.mul(x, tf.square(x))));
    return tf.mul(tf.mul(0.5, x), tf.add(1, tf.tanh(tf.mul(Math.sqrt(2 / Math.PI), cubic))));
  });
}
