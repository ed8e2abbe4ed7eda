import { describe, expect, it } from 'vitest';
import {
  adamUpdate,
  BoundedCache,
  clip,
  jit,
  oneHot,
  pick,
  select,
  stopGradient,
  type Tensor,
  tf,
  valueAndGrads,
} from '#src/engine/index.js';
import { agree, broadcastable, floats, forAll, forbidFallback, withGradients } from './oracle.js';

forbidFallback();

describe.each([
  ['eagerly', <F>(f: F) => f],
  ['under jit', jit],
])('the helpers, %s', (_, wrap) => {
  function run(f: (...inputs: Tensor[]) => Tensor[], ...arrays: (number | number[] | number[][])[]) {
    const inputs = arrays.map((array) => tf.tensor(array));
    return tf.tidy(() => wrap(f)(...inputs).map((y) => y.arraySync()));
  }
  const gradient = (f: (x: Tensor) => Tensor, x: Tensor) => tf.grad((y) => tf.sum(f(y)))(x);

  it('stopGradient treats its value as a constant', () => {
    expect(run((x) => [gradient((y) => tf.mul(y, stopGradient(y)), x)], [2, 3])).toEqual([[2, 3]]);
    const throughComparison = (y: Tensor) => tf.mul(y, stopGradient(tf.cast(tf.greater(y, 2), 'float32')));
    expect(run((x) => [gradient(throughComparison, x)], [2, 3])).toEqual([[0, 1]]);
  });

  it('clip passes the gradient on its bounds, and lets NaN through', () => {
    const f = (x: Tensor, high: Tensor) => [
      clip(x, -1, high),
      ...tf.grads((y, h) => tf.sum(clip(y, -1, h)))([x, high]),
    ];
    expect(run(f, [-2, -1, 0, 1, 2, 3, NaN], 1)).toEqual([[-1, -1, 0, 1, 1, 1, NaN], [0, 1, 1, 1, 0, 0, 0], 2]);
  });

  it('select has a gradient when its condition depends on the variable', () => {
    const f = (y: Tensor) => select(tf.greater(y, 0), tf.mul(y, 3), -1e9);
    expect(run((x) => [f(x), gradient(f, x)], [-1, 3])).toEqual([
      [-1e9, 9],
      [0, 3],
    ]);
    expect(run((mask) => [select(mask, 1, 2)], [0, 1])).toEqual([[2, 1]]);
  });

  it('pick takes one value per row, unharmed by the others', () => {
    const f = (x: Tensor, i: Tensor) => [pick(x, i), gradient((y) => tf.square(pick(y, i)), x)];
    expect(
      run(
        f,
        [
          [1, -Infinity],
          [NaN, 4],
        ],
        [0, 1],
      ),
    ).toEqual([
      [1, 4],
      [
        [2, 0],
        [0, 8],
      ],
    ]);
    expect(run(f, [[5], [6]], [0, 0])).toEqual([
      [5, 6],
      [[10], [12]],
    ]);
    expect(() => run(f, [[5], [6]], [1, 0])).toThrow(/index/);
    expect(() => run(f, [5, 6], [0, 0])).toThrow('values [rows, n]');
  });

  it('oneHot takes any depth, and does not disturb gradients', () => {
    expect(run((i) => [oneHot(i, 1), oneHot(i, 3)], [[0, 2]])).toEqual([
      [[[1], [0]]],
      [
        [
          [1, 0, 0],
          [0, 0, 1],
        ],
      ],
    ]);
    expect(run((x) => [gradient((y) => tf.mul(y, oneHot(tf.argMax(y), 3)), x)], [1, 5, 2])).toEqual([[0, 1, 0]]);
  });

  it('valueAndGrads gives zeros for an unused parameter, and keeps aux', () => {
    const f = (...params: Tensor[]) => {
      const { loss, aux, grads } = valueAndGrads(([x]) => {
        const squares = tf.square(x);
        return { loss: tf.sum(squares), aux: { squares, x } };
      }, params);
      return [loss, aux.squares, aux.x, ...grads];
    };
    expect(run(f, [1, 2], [7])).toEqual([5, [1, 4], [1, 2], [2, 4], [0]]);
    expect(() => run((x) => valueAndGrads(([y]) => ({ loss: y }), [x]).grads, [1, 2])).toThrow('must be a scalar');
  });

  it('adamUpdate follows its formula', () => {
    const f = (params: Tensor, grads: Tensor, m: Tensor, v: Tensor, settings: Tensor) => {
      const [lr, beta1, beta2, epsilon, correction1, correction2, maxNorm] = tf.unstack(settings);
      const next = adamUpdate({ params, grads, m, v, lr, beta1, beta2, epsilon, correction1, correction2, maxNorm });
      return [next.params, next.m, next.v, next.gradNorm];
    };
    // The gradient is clipped to [3, -4].
    const results = run(f, [1, 1], [6, -8], [1, 0], [2.25, 0], [0.1, 0.5, 0.75, 1, 0.25, 0.25, 5]);
    const first = 1 - (0.1 * 8) / (Math.sqrt(15.75) + 1);
    expect(results.flat()).toBeAllClose([first, 1.16, 2, -2, 3.9375, 4, 10]);
  });
});

it('clip and select agree with their eager forms over broadcasts', () => {
  const f = withGradients((x, a, b) => [clip(x, a, b), select(tf.less(x, a), b, x)]);
  forAll(broadcastable(3), 30, (shapes, seed) => {
    agree(
      f,
      shapes.map((shape, i) => floats(shape, seed + i)),
      { absolute: 2e-4, relative: 1e-4 },
    );
  });
});

it('the helpers leave no tensors but their results', () => {
  const [x, i] = [floats([2, 2], 1), tf.tensor([0, 1])];
  const before = tf.memory().numTensors;
  const result = valueAndGrads(
    ([y]) => {
      const picked = pick(select(tf.greater(y, 0), clip(y, 0, 1), tf.mul(stopGradient(y), oneHot(i, 2))), i);
      return { loss: tf.sum(picked), aux: { picked } };
    },
    [x],
  );
  expect(tf.memory().numTensors).toBe(before + 3);
  tf.dispose(result);
  expect(tf.memory().numTensors).toBe(before);
});

it('BoundedCache drops what was used least recently', () => {
  const cache = new BoundedCache<number>(2);
  let made = 0;
  expect([...'abacab'].map((key) => cache.get(key, () => made++))).toEqual([0, 1, 0, 2, 0, 3]);
});
