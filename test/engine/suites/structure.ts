import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jit, type Tensor, tf } from '#src/engine/index.js';
import { agree, type Fn, floats, forAll, ints, shapes, shapesWithAxis, withGradients } from '../oracle.js';

const axesOf = (shape: number[]) => shape.map((_, axis) => axis);
const loose = { absolute: 2e-4, relative: 1e-4 };

/** Each takes any tensor of rank 1 or more, and a number that picks its settings. */
const MOVES: ((x: Tensor, n: number) => Tensor)[] = [
  (x, n) =>
    tf.transpose(
      x,
      axesOf(x.shape).map((axis) => (axis + n) % x.rank),
    ),
  (x, n) => tf.reverse(x, n % x.rank),
  (x, n) =>
    tf.slice(
      x,
      x.shape.map((length, axis) => ((n >> axis) & 1 ? length >> 1 : 0)),
    ),
  (x, n) => tf.reshape(x, [x.shape[n % x.rank], -1]),
  (x, n) => tf.reshape(x, [-1, 1, x.shape[n % x.rank]]),
  (x, n) => tf.concat([tf.neg(x), x], n % x.rank),
  (x, n) =>
    tf.tile(
      x,
      x.shape.map((_, axis) => (axis === n % x.rank ? 2 : 1)),
    ),
  (x, n) =>
    tf.pad(
      x,
      x.shape.map((_, axis) => (axis === n % x.rank ? [n % 2, 1] : [0, 0])),
      0.5,
    ),
  (x, n) => tf.add(x, tf.mean(x, n % x.rank, true)),
  (x, n) => tf.mul(tf.tanh(x), tf.reverse(x, n % x.rank)),
];

export function structureSuite(): void {
  describe('reductions', () => {
    const cases = shapes().chain((shape) => fc.tuple(fc.constant(shape), fc.subarray(axesOf(shape)), fc.boolean()));

    it.each(['sum', 'mean', 'max', 'min', 'logSumExp'] as const)('%s and its gradient, over any axes', (name) => {
      forAll(cases, 20, ([shape, axes, keep], seed) => {
        const f: Fn = (x) => tf[name](x, axes.length > 0 ? axes : undefined, keep);
        agree(withGradients(f), [floats(shape, seed)], loose);
      });
    });

    it('prod, any, all, and those of int32', () => {
      forAll(cases, 20, ([shape, some, keep], seed) => {
        const axes = some.length > 0 ? some : undefined;
        const f: Fn = (x, n) => [
          tf.prod(x, axes, keep),
          tf.any(tf.greater(x, 1.08), axes, keep),
          tf.all(tf.less(x, 1.08), axes, keep),
          ...[tf.sum, tf.max, tf.min, tf.mean].map((g) => g(n, axes, keep)),
        ];
        agree(f, [floats(shape, seed, 0.9, 1.1), ints(shape, seed)], loose);
      });
    });

    it('argMax and argMin, which take the first of equals', () => {
      forAll(shapesWithAxis, 20, ([shape, axis], seed) => {
        agree((x) => [tf.argMax(x, axis), tf.argMin(x, axis)], [tf.cast(ints(shape, seed), 'float32')]);
      });
    });

    it('cumulative sums and products', () => {
      forAll(fc.tuple(shapesWithAxis, fc.boolean(), fc.boolean()), 20, ([[shape, axis], ...flags], seed) => {
        const f: Fn = (x, n) => [
          tf.cumsum(x, axis, ...flags),
          tf.cumprod(x, axis, ...flags),
          tf.cumsum(n, axis, ...flags),
        ];
        agree(f, [floats(shape, seed, 0.5, 1.5), ints(shape, seed)]);
      });
      agree(
        withGradients((x) => tf.cumsum(x, 1)),
        [floats([3, 9], 1)],
      );
    });

    it('softmax and logSoftmax, with gradients', () => {
      const f = withGradients((x) => [tf.softmax(x), tf.logSoftmax(x)]);
      forAll(shapes(1), 15, (shape, seed) => agree(f, [floats(shape, seed, -30, 30)], loose));
    });

    it('lets a NaN through, wherever it is', () => {
      const f = jit((x: Tensor) => [0, 1].flatMap((axis) => [tf.max(x, axis), tf.min(x, axis), tf.sum(x, axis)]));
      const x = tf.where(tf.cast(tf.eye(43), 'bool'), NaN, floats([43, 43], 1));
      for (const y of f(x)) expect(y.dataSync()).toBeAllClose(new Array(43).fill(NaN));
    });
  });

  describe('rearranging', () => {
    it('chains of views, copies and arithmetic, with gradients', () => {
      const moves = fc.array(fc.tuple(fc.nat(MOVES.length - 1), fc.nat(15)), { minLength: 1, maxLength: 5 });
      forAll(fc.tuple(shapes(1, 4, 150), moves), 120, ([shape, chain], seed) => {
        const f: Fn = (x) => chain.reduce((y, [move, n]) => MOVES[move](y, n), x);
        agree(withGradients(f), [floats(shape, seed)], loose);
      });
    });

    it('stack, unstack and split, with gradients', () => {
      forAll(shapesWithAxis, 15, ([shape, axis], seed) => {
        const f: Fn = (a, b) => [
          tf.stack([a, tf.exp(b), a], axis),
          // TF.js has no gradient for a split into one piece.
          ...(shape[axis] > 1 ? [...tf.unstack(a, axis).slice(-2), ...tf.split(b, [1, -1], axis)] : []),
        ];
        agree(withGradients(f), [floats(shape, seed), floats(shape, seed + 1)]);
      });
    });

    it('moves int32 and bool without changing them', () => {
      const f: Fn = (x) => [tf.transpose(x), tf.concat([x, x], 1), tf.tile(x, [2, 3]), tf.reverse(x), tf.onesLike(x)];
      agree(f, [tf.add(ints([5, 19], 1), tf.scalar(2 ** 24, 'int32'))]);
      agree(f, [ints([19, 1], 2)]);
      agree(f, [tf.greater(floats([5, 19], 1), 0)]);
    });

    it('gather and its gradient', () => {
      forAll(fc.tuple(shapesWithAxis, fc.integer({ min: 1, max: 9 })), 15, ([[shape, axis], count], seed) => {
        const indices = ints([count], seed, 0, shape[axis]);
        agree(
          withGradients((x) => tf.gather(x, indices, axis)),
          [floats(shape, seed)],
        );
        agree((x, i) => tf.gather(x, tf.stack([i, i]), axis), [floats(shape, seed), indices]);
      });
      agree((x, i) => tf.gather(x, i, 2, 1), [floats([3, 2, 5, 4], 1), ints([3, 6], 2, 0, 5)]);
    });

    it('unsortedSegmentSum and oneHot, which ignore indices that are out of range', () => {
      forAll(shapes(1, 3), 15, (shape, seed) => {
        const f: Fn = (x, ids) => [
          tf.unsortedSegmentSum(x, ids as never, 4),
          tf.oneHot(ids, 4, 3, -1),
          tf.oneHot(ids, 3),
        ];
        agree(f, [floats(shape, seed), ints([shape[0]], seed, -2, 6)]);
      });
      const ids = ints([7], 1, 0, 3);
      agree(
        withGradients((x) => tf.unsortedSegmentSum(x, ids as never, 3)),
        [floats([7, 9], 1)],
      );
    });

    it('refuses an index out of range, and then runs again', () => {
      const f = jit((x: Tensor, i: Tensor) => tf.gather(x, i));
      const x = tf.tensor([1, 2, 3]);
      for (const i of [-1, 3, 2 ** 31 - 1, -(2 ** 31)]) {
        expect(() => f(x, tf.tensor([0, i], [2], 'int32'))).toThrow(/index .* out of range/);
      }
      expect(f(x, tf.tensor([2, 0], [2], 'int32')).arraySync()).toEqual([3, 1]);
    });

    it('constants, and tensors with no elements', () => {
      agree(
        (x) => [tf.add(x, tf.exp(tf.range(0, 3))), tf.range(4, 1), tf.linspace(0, 1, 5), tf.fill([2], 3), tf.eye(3)],
        [floats([3], 1)],
      );
      const f: Fn = (x, w) => [
        tf.tanh(x),
        tf.sum(x, 0),
        tf.matMul(x, w),
        tf.matMul(x, x, true),
        tf.concat([x, w]),
        tf.less(x, 0),
      ];
      agree(f, [floats([0, 3], 1), floats([3, 3], 1)]);
    });
  });
}
