import { type Tensor, tf } from './tf.js';
import { isTracing } from './trace.js';
import { sameShape } from './view.js';

/**
 * `params`, `grads`, `m` and `v` have one shape. The settings are scalar tensors, so changing one needs no new trace.
 */
export interface AdamArguments {
  params: Tensor;
  grads: Tensor;
  m: Tensor;
  v: Tensor;
  lr: Tensor;
  beta1: Tensor;
  beta2: Tensor;
  epsilon: Tensor;
  /** 1 - beta1 ** step. */
  correction1: Tensor;
  /** 1 - beta2 ** step. */
  correction2: Tensor;
  /** The norm to which the gradient is clipped. Infinity turns clipping off. */
  maxNorm: Tensor;
}

/** One step of Adam, with the gradient clipped by its norm. `gradNorm` is the norm before clipping. */
export function adamUpdate(args: AdamArguments): { params: Tensor; m: Tensor; v: Tensor; gradNorm: Tensor } {
  const { params, grads, m, v, lr, beta1, beta2, epsilon, correction1, correction2, maxNorm } = args;
  for (const name of ['grads', 'm', 'v'] as const) {
    if (!sameShape(args[name].shape, params.shape)) {
      throw new TypeError(`Adam's ${name} has the shape [${args[name].shape}], but params has [${params.shape}].`);
    }
  }
  const settings = { lr, beta1, beta2, epsilon, correction1, correction2 };
  for (const [name, { size, shape }] of Object.entries({ ...settings, maxNorm })) {
    if (size !== 1) throw new TypeError(`Adam's ${name} must be a scalar, not of shape [${shape}].`);
  }
  // The fused kernels have no gradients.
  const fused = isTracing() && !tf.engine().isTapeOn();
  return tf.tidy(() => {
    const squares = fused
      ? (tf.engine().runKernel('FinchSumSquares', { x: grads }) as Tensor)
      : tf.sum(tf.square(grads));
    const gradNorm = tf.sqrt(squares);
    const scale = tf.minimum(1, tf.div(maxNorm, tf.add(gradNorm, 1e-6)));
    if (fused) {
      const next = tf.engine().runKernel<Tensor[]>('FinchAdam', { params, m, v, grads, scale, ...settings });
      return { params: next[0], m: next[1], v: next[2], gradNorm };
    }
    const g = tf.mul(grads, scale);
    const nextM = tf.add(tf.mul(beta1, m), tf.mul(tf.sub(1, beta1), g));
    const nextV = tf.add(tf.mul(beta2, v), tf.mul(tf.sub(1, beta2), tf.square(g)));
    const step = tf.div(tf.div(nextM, correction1), tf.add(tf.sqrt(tf.div(nextV, correction2)), epsilon));
    return { params: tf.sub(params, tf.mul(lr, step)), m: nextM, v: nextV, gradNorm };
  });
}
