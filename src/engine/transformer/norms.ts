import { stopGradient, withGradient } from '../helpers.js';
import { type Tensor, tf } from '../tf.js';
import { isTracing } from '../trace.js';
import { expectShape, traceKernel } from './common.js';

/** A layer norm if `bias` is given, and otherwise an RMS norm. */
function norm(x: Tensor, epsilon: number, weight: Tensor, bias?: Tensor): Tensor {
  const [width] = expectShape("A norm's weight", weight, ['width']);
  expectShape("A norm's x", x, [...x.shape.slice(0, -1), width]);
  if (bias) expectShape("A norm's bias", bias, [width]);
  if (isTracing()) {
    const attrs = { kind: bias ? 'layer' : 'rms', epsilon };
    return withGradient(
      [x],
      () => ({ value: traceKernel('FinchNorm', { x, weight, ...(bias && { bias }) }, attrs), saved: [] }),
      (dy) => [traceKernel('FinchNormGrad', { x, weight, dy }, attrs)],
    );
  }
  return tf.tidy(() => {
    const centred = bias ? tf.sub(x, tf.mean(x, -1, true)) : x;
    const scale = tf.rsqrt(tf.add(tf.mean(tf.square(centred), -1, true), epsilon));
    const y = tf.mul(tf.mul(centred, scale), stopGradient(weight));
    return bias ? tf.add(y, stopGradient(bias)) : y;
  });
}

/** Divides by the root mean square along the last axis, then scales. Differentiable in x only. */
export function rmsNorm(x: Tensor, weight: Tensor, epsilon: number): Tensor {
  return norm(x, epsilon, weight);
}

/** Standardises along the last axis, then scales and shifts. Differentiable in x only. */
export function layerNorm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: number): Tensor {
  return norm(x, epsilon, weight, bias);
}
