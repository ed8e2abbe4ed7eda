import { describe, expect, it } from 'vitest';
import { jit, type Tensor, tf } from '#src/engine/index.js';
import { agree, broadcastable, type Fn, floats, forAll, ints, shapes, withGradients } from '../oracle.js';

const UNARY: Record<string, [Fn, number?, number?]> = {
  neg: [tf.neg],
  abs: [tf.abs],
  sign: [tf.sign],
  square: [tf.square],
  sqrt: [tf.sqrt, 0.01, 9],
  rsqrt: [tf.rsqrt, 0.01, 9],
  reciprocal: [tf.reciprocal, 0.1, 9],
  floor: [tf.floor],
  ceil: [tf.ceil],
  round: [tf.round],
  exp: [tf.exp, -20, 20],
  expm1: [tf.expm1, -30, 30],
  log: [tf.log, 0.001, 100],
  log1p: [tf.log1p, -0.9, 9],
  tanh: [tf.tanh, -6, 6],
  sigmoid: [tf.sigmoid, -20, 20],
  logSigmoid: [tf.logSigmoid, -20, 20],
  softplus: [tf.softplus, -20, 20],
  erf: [tf.erf],
  sin: [tf.sin, -100, 100],
  cos: [tf.cos, -100, 100],
  tan: [tf.tan, -1.4, 1.4],
  sinh: [tf.sinh],
  cosh: [tf.cosh],
  atanh: [tf.atanh, -0.99, 0.99],
  relu: [tf.relu],
  relu6: [tf.relu6, -9, 9],
  elu: [tf.elu],
  selu: [tf.selu],
  leakyRelu: [(x) => tf.leakyRelu(x, 0.1)],
  step: [(x) => tf.step(x, 0.3)],
  clipByValue: [(x) => tf.clipByValue(x, -0.5, 1)],
  square2: [(x) => tf.pow(x, 2)],
  cube: [(x) => tf.pow(x, 3)],
};

const SPECIAL = [
  NaN,
  Infinity,
  -Infinity,
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  1.5,
  2.5,
  -3,
  1e-20,
  -1e-9,
  80,
  -80,
  200,
  -200,
  3e7,
];

export function elementwiseSuite(): void {
  describe('element-wise kernels', () => {
    it.each(Object.entries(UNARY))('%s, its gradient and its special values', (_, [f, low, high]) => {
      forAll(shapes(), 4, (shape, seed) => agree(withGradients(f), [floats(shape, seed, low, high)]));
      agree(f, [tf.tensor(SPECIAL)]);
    });

    it.each(['exp', 'expm1', 'log', 'log1p', 'tanh', 'sigmoid', 'sin', 'elu'] as const)(
      '%s is within a few roundings at every scale',
      (name) => {
        const sizes = tf.exp(floats([2000], 1, -20, 4.3));
        const exact = {
          sigmoid: (x: number) => 1 / (1 + Math.exp(-x)),
          elu: (x: number) => (x < 0 ? Math.expm1(x) : x),
        };
        const x = tf.concat([sizes, tf.neg(sizes)]);
        const expected = Array.from(x.dataSync(), name === 'sigmoid' || name === 'elu' ? exact[name] : Math[name]);
        expect(jit(tf[name])(x).dataSync()).toBeAllClose(expected, { absolute: 0, relative: 5e-7 });
      },
    );

    it.each(['add', 'sub', 'mul', 'div', 'pow', 'squaredDifference', 'prelu'] as const)(
      '%s and its gradients, with broadcasting',
      (name) => {
        forAll(broadcastable(2), 15, ([a, b], seed) => {
          const inputs = [floats(a, seed, name === 'pow' ? 0.2 : -2), floats(b, seed + 1, 0.5, 2)];
          // TF.js's own gradients of these two can't broadcast.
          const forwardOnly = name === 'prelu' || name === 'squaredDifference';
          agree(forwardOnly ? tf[name] : withGradients(tf[name]), inputs, { absolute: 2e-4, relative: 1e-4 });
        });
      },
    );

    it('tanh reaches 1 and never passes it', () => {
      const tanh = jit(tf.tanh);
      expect(tanh(tf.tensor([10, -1e30, Infinity])).arraySync()).toEqual([1, -1, 1]);
      expect(Math.max(...tanh(floats([5000], 1, 7, 11)).dataSync())).toBe(1);
    });

    it('maximum and minimum, with gradients', () => {
      const f: Fn = (a, b) => [tf.maximum(a, b), tf.minimum(a, b)];
      forAll(broadcastable(2), 10, ([a, b], seed) => agree(f, [floats(a, seed), floats(b, seed + 1)]));
      forAll(shapes(), 5, (shape, seed) => agree(withGradients(f), [floats(shape, seed), floats(shape, seed + 1)]));
    });

    const comparisons = [tf.equal, tf.notEqual, tf.less, tf.lessEqual, tf.greater, tf.greaterEqual];

    it('binary kernels on every pair of special values', () => {
      const kernels = [tf.add, tf.sub, tf.mul, tf.div, tf.pow, tf.maximum, tf.minimum, ...comparisons];
      const x = tf.tensor(SPECIAL.filter((value) => value !== 1e-20));
      agree((a, b) => kernels.map((f) => f(a, b)), [tf.expandDims(x, 1), x]);
      agree((a) => [tf.isNaN(a), tf.isInf(a), tf.isFinite(a), tf.cast(a, 'int32'), tf.cast(a, 'bool')], [x]);
    });

    it('floor division and remainders of floats', () => {
      forAll(broadcastable(2), 8, ([a, b], seed) => {
        const inputs = [tf.div(ints(a, seed, -40, 40), 4.0001), tf.add(tf.cast(ints(b, seed + 1), 'float32'), 0.5)];
        agree((x, y) => [tf.mod(x, y), tf.floorDiv(x, y)], inputs);
      });
    });

    it('int32 arithmetic, exact above 2^24 and safe on division by zero', () => {
      const kernels = [tf.add, tf.sub, tf.mul, tf.div, tf.mod, tf.maximum, tf.minimum, ...comparisons];
      const f: Fn = (a, b) => [...kernels.map((g) => g(a, b)), tf.neg(b), tf.abs(b), tf.sign(b), tf.relu(b)];
      forAll(broadcastable(2), 10, ([a, b], seed) => agree(f, [ints(a, seed), ints(b, seed + 1)]));
      const large = [tf.tensor([2 ** 24 + 1, 2 ** 31 - 1, -(2 ** 31), 5], [4], 'int32')];
      agree(f, [...large, tf.tensor([1, 1, -1, 0], [4], 'int32')]);
    });

    it('logic, casts and where', () => {
      const f: Fn = (p, q, x) => [
        tf.logicalAnd(p, q),
        tf.logicalOr(p, q),
        tf.logicalXor(p, q),
        tf.logicalNot(p),
        tf.cast(p, 'int32'),
        tf.mul(q, x),
        tf.where(p, x, 7),
        tf.where(q, tf.cast(x, 'int32'), tf.cast(p, 'int32')),
        tf.cast(tf.cast(x, 'int32'), 'bool'),
        tf.cast(tf.cast(x, 'int32'), 'float32'),
      ];
      const flags = (shape: number[], seed: number): Tensor => tf.greater(floats(shape, seed), 0);
      forAll(broadcastable(3), 15, ([a, b, c], seed) =>
        agree(f, [flags(a, seed), flags(b, seed + 1), floats(c, seed)]),
      );
    });

    it('keeps a NaN through the gradients that are rewritten', () => {
      for (const f of [tf.relu, tf.tanh, tf.sigmoid]) {
        agree((x, dy) => tf.grad(f)(x, dy), [tf.tensor([NaN, -1, 1, 0]), tf.tensor([1, NaN, NaN, 1])]);
      }
    });
  });
}
