import { adamUpdate, type Operands, type Tensor, tf } from '../engine/index.js';

const BETA1 = 0.9;
const BETA2 = 0.999;
// Adam's ε is larger than PyTorch's 1e-8, as is usual in RL, so that a vanishing gradient does not take full-sized
// steps.
const EPSILON = 1e-5;

/**
 * Records one Adam step on the network `name`, clipping the gradient's norm first. Returns that norm. With
 * `weightDecay` the step is AdamW's, which first shrinks the weights.
 */
export function traceAdam(
  operands: Operands,
  name: string,
  gradients: Tensor[],
  lr: Tensor,
  maxNorm: Tensor,
  { epsilon = EPSILON, weightDecay }: { epsilon?: number; weightDecay?: Tensor } = {},
): Tensor {
  const grads = tf.concat(gradients.map((gradient) => tf.reshape(gradient, [-1])));
  const weights = operands.state(`weights/${name}`, grads.shape);
  const next = adamUpdate({
    params: weightDecay ? tf.mul(weights, tf.sub(1, tf.mul(lr, weightDecay))) : weights,
    m: operands.state(`m/${name}`, grads.shape),
    v: operands.state(`v/${name}`, grads.shape),
    correction1: operands.input(`correction1/${name}`, []),
    correction2: operands.input(`correction2/${name}`, []),
    beta1: tf.scalar(BETA1),
    beta2: tf.scalar(BETA2),
    epsilon: tf.scalar(epsilon),
    grads,
    lr,
    maxNorm,
  });
  operands.update(`weights/${name}`, next.params);
  operands.update(`m/${name}`, next.m);
  operands.update(`v/${name}`, next.v);
  return next.gradNorm;
}

/** Counts a step and writes its bias corrections. Call it before each run of a program that `traceAdam` built. */
export function advanceAdam(network: { updates: number }, correction1: Float32Array, correction2: Float32Array): void {
  network.updates++;
  correction1[0] = 1 - BETA1 ** network.updates;
  correction2[0] = 1 - BETA2 ** network.updates;
}

/** Parameters without Adam's moments, which are two thirds of their size, for a job that only acts with them. */
export function withoutMoments<T extends { m: Float32Array; v: Float32Array }>(parameters: T): T {
  return { ...parameters, m: new Float32Array(), v: new Float32Array() };
}
