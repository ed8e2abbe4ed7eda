// What the planner must save. That it keeps the values right is for the kernel suites.
import type { Tensor4D } from '@tensorflow/tfjs-core';
import { expect, it, vi } from 'vitest';
import {
  adamUpdate,
  compile,
  type Operands,
  rmsNorm,
  type Tensor,
  tf,
  tokenLogProbs,
  valueAndGrads,
} from '#src/engine/index.js';
import { MAP_KINDS, OPS, PRODUCT_KINDS } from '#src/engine/instructions.js';
import { kernels } from '#src/engine/kernels.js';
import { accepts, expectTightBounds } from './bounds.js';

/** The instructions of a program, and the size of its arena. */
function inspect(build: (operands: Operands) => Record<string, Tensor>) {
  const check = vi.spyOn(kernels(), 'check');
  compile(build);
  const [code] = check.mock.calls.at(-1) as [Int32Array];
  check.mockRestore();
  const names: string[] = [];
  const references: number[] = [];
  for (let at = 2 + 2 * code[1]; at < code.length; at += 4 + 2 * code[at + 2] + code[at + 3]) {
    const op = OPS[code[at]];
    references.push(code[at + 2]);
    const isScalarCopy = op === 'copy' && code[at + 8] === 1 && code[at + 9] === 1;
    if (!isScalarCopy) names.push(op === 'map' ? MAP_KINDS[code[at + 1]] : op);
  }
  return { names, references, arena: code[2] };
}

it('updates a network in place, with no copy of its layers, gradients or moments', () => {
  const { names } = inspect((operands) => {
    const [params, m, v] = ['params', 'm', 'v'].map((name) => operands.state(name, [224]));
    const shapes = [[4, 32], [32], [32, 2]];
    const layers = tf.split(params, [128, 32, 64]).map((piece, i) => tf.reshape(piece, shapes[i]));
    const { grads } = valueAndGrads(([w1, b1, w2]) => {
      const hidden = tf.relu(tf.add(tf.matMul(operands.input('x', [8, 4]), w1), b1));
      return { loss: tf.sum(tf.tanh(tf.matMul(hidden, w2))) };
    }, layers);
    const s = operands.input('s', []);
    const settings = { lr: s, beta1: s, beta2: s, epsilon: s, correction1: s, correction2: s, maxNorm: s };
    const next = adamUpdate({ params, m, v, grads: tf.concat(grads.map((g) => tf.reshape(g, [-1]))), ...settings });
    for (const name of ['params', 'm', 'v'] as const) operands.update(name, next[name]);
    return {};
  });
  expect(names.join(' ')).toBe(
    'product product tanh tanhGrad product product reduce product reduce sqrt add div minimum adam',
  );
});

it("checks the bounds of a product's bias, and of the activations that it takes for a relu's gradient", () => {
  const params = [2, 3, 4, 5, 15, 5, 1, 20, 4, 1];
  expectTightBounds(['product', PRODUCT_KINDS.indexOf('relu'), params, [24, 30, 40, 4]], [0, 1, 2, 3]);
  expectTightBounds(['product', PRODUCT_KINDS.indexOf('reluGrad'), params, [24, 30, 40, 24]], [0, 1, 2, 3]);
  expect(accepts(['product', PRODUCT_KINDS.indexOf('reluGrad'), params, [24, 30, 40]])).toBe(false);
});

it('gives a convolution its bias and relu, pads once, and leaves out the gradient of the images', () => {
  const { names } = inspect((operands) => {
    const images = tf.transpose(operands.input('x', [2, 3, 5, 5]), [0, 2, 3, 1]) as Tensor4D;
    const { grads } = valueAndGrads(
      ([w, bias]) => ({ loss: tf.sum(tf.tanh(tf.relu(tf.add(tf.conv2d(images, w as Tensor4D, 1, 'same'), bias)))) }),
      [operands.input('w', [3, 3, 3, 16]), operands.input('bias', [16])],
    );
    return { w: grads[0], bias: grads[1] };
  });
  expect(names.join(' ')).toBe(`${'copy '.repeat(5)}convolve tanh tanhGrad reluGrad reduce convolve`);
});

it('moves a target in one pass, in place', () => {
  const { names, arena } = inspect((operands) => {
    const target = operands.state('target', [40]);
    const gap = tf.sub(operands.input('online', [40]), target);
    operands.update('target', tf.add(target, tf.mul(gap, operands.input('tau', []))));
    return {};
  });
  expect([names, arena]).toEqual([['lerp'], 0]);
});

it('folds constants, shares repeated work and drops what is unused', () => {
  const { names } = inspect((operands) => {
    const x = operands.input('x', [3]);
    tf.log(x);
    return { y: tf.add(tf.mul(tf.exp(x), tf.sqrt(tf.range(1, 4))), tf.exp(tf.clone(x))) };
  });
  expect(names).toEqual(['exp', 'mul', 'add']);
});

it('reuses the arena along a chain', () => {
  const { arena } = inspect((operands) => {
    let x = operands.input('x', [16, 16]);
    for (let i = 0; i < 20; i++) x = tf.tanh(tf.matMul(x, x));
    return { x };
  });
  expect(arena).toBe(2 * 256);
});

it('works out the slope of a log-probability only if a gradient needs it', () => {
  const referencesFor = (wanted: 'loss' | 'gradient') =>
    inspect((operands) => {
      const matrix = operands.matrix('w', { rows: 5, columns: 3, precision: 'float32' });
      const [targets, count] = [operands.input('targets', [2], 'int32'), operands.input('count', [], 'int32')];
      const { loss, grads } = valueAndGrads(
        ([x]) => ({ loss: tf.sum(tokenLogProbs(x, matrix, targets, tf.scalar(1), count)) }),
        [operands.input('x', [2, 3])],
      );
      return { result: wanted === 'loss' ? loss : grads[0] };
    }).references[0];
  expect([referencesFor('loss'), referencesFor('gradient')]).toEqual([7, 8]);
});

it("computes a norm again for the backward pass, and so keeps only each layer's input", () => {
  const [layers, size] = [200, 64 * 16];
  const { arena } = inspect((operands) => {
    const weight = operands.weights('weight', [16]);
    const layer = (x: Tensor, w: Tensor) => tf.matMul(rmsNorm(x, weight, 1e-5), w);
    const matrices = Array.from({ length: layers }, (_, i) => operands.weights(`w${i}`, [16, 16]));
    const { grads } = valueAndGrads(
      (ws) => ({ loss: tf.sum(ws.reduce(layer, operands.input('x', [64, 16]))) }),
      matrices,
    );
    return { gradient: tf.concat(grads) };
  });
  expect(arena).toBeLessThan(1.2 * layers * size);
});
