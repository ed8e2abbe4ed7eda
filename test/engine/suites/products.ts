import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jit, setKernelThreads, type Tensor, tf } from '#src/engine/index.js';
import { agree, type Fn, floats, forAll, withGradients } from '../oracle.js';

const lengths = fc.constantFrom(1, 2, 3, 4, 5, 7, 8, 11, 16, 17, 25, 35, 64, 70);
const loose = { absolute: 2e-4, relative: 1e-4 };
const matrix = (rows: number, columns: number, transposed: boolean) => (transposed ? [columns, rows] : [rows, columns]);

const ACTIVATIONS: Fn[] = [(x) => x, tf.relu, tf.tanh, tf.elu, tf.sigmoid, (x) => tf.mul(x, tf.sigmoid(x))];

export function productSuite(rowsKeepBits: boolean): void {
  describe('matrix products', () => {
    it('in each transposition, with gradients', () => {
      forAll(fc.tuple(lengths, lengths, lengths, fc.boolean(), fc.boolean()), 60, ([m, n, k, ta, tb], seed) => {
        const inputs = [floats(matrix(m, k, ta), seed), floats(matrix(k, n, tb), seed + 1)];
        agree(
          withGradients((a, b) => tf.matMul(a, b, ta, tb)),
          inputs,
          loose,
        );
      });
    });

    it.each([
      [271, 67, 20],
      [71, 70, 531],
      [2, 270, 300],
      [1, 139, 600],
    ])('across the edges of blocks: %i by %i by %i', (m, n, k) => {
      for (const ta of [false, true]) {
        for (const tb of [false, true]) {
          const inputs = [floats(matrix(m, k, ta), 1), floats(matrix(k, n, tb), 2), floats([n], 3)];
          agree((a, b, bias) => tf.relu(tf.add(tf.matMul(a, b, ta, tb), bias)), inputs, loose);
        }
      }
    });

    it('batched, broadcast, and on views', () => {
      const batches = fc.constantFrom(
        [[3], [3]],
        [[3], []],
        [[1], [2]],
        [
          [2, 3],
          [2, 3],
        ],
        [[2, 3], []],
      );
      forAll(fc.tuple(batches, lengths, lengths, fc.boolean(), fc.boolean()), 25, ([[p, q], m, k, ta, tb], seed) => {
        const inputs = [floats([...p, ...matrix(m, k, ta)], seed), floats([...q, ...matrix(k, 5, tb)], seed + 1)];
        const f: Fn = (a, b) => [tf.matMul(a, b, ta, tb), tf.matMul(tf.reverse(a), tf.reverse(b), ta, tb)];
        agree(`${p}` === `${q}` ? withGradients(f) : f, inputs, loose);
      });
      const repeated: Fn = (a, b) => tf.matMul(tf.tile(a, [30, 1]), tf.tile(b, [1, 19]));
      agree(repeated, [floats([1, 6], 1), floats([6, 1], 2)]);
    });

    it('with a bias and an activation, whether or not they can be fused', () => {
      forAll(fc.tuple(lengths, lengths, fc.nat(ACTIVATIONS.length - 1), fc.nat(4)), 50, ([m, n, index, form], seed) => {
        const f: Fn = (x, w, bias) => {
          const product = tf.matMul(x, w);
          const sum = tf.add(form === 1 ? tf.relu(product) : product, bias);
          const y = ACTIVATIONS[index](form === 2 ? tf.add(bias, sum) : sum) as Tensor;
          return form === 3 ? [y, product, sum] : y;
        };
        const inputs = [floats([m, 6], seed), floats([6, n], seed + 1), floats(form === 4 ? [m, 1] : [n], seed + 2)];
        agree(withGradients(f), inputs, loose);
      });
    });

    it.each([
      [37, 3, 64, 1],
      [100, 8, 128, 2],
      [17, 5, 24, 3],
      [2, 4, 64, 4],
      [270, 2, 64, 300],
      [33, 9, 70, 64],
    ])('through a relu network of %i rows, %i inputs, %i units and %i outputs, with gradients', (m, k, units, n) => {
      const f: Fn = (x, w1, w2, w3, bias) =>
        tf.add(tf.matMul(tf.relu(tf.matMul(tf.relu(tf.matMul(x, w1)), w2)), w3), bias);
      const shapes = [[m, k], [k, units], [units, units], [units, n], [n]];
      agree(
        withGradients(f),
        shapes.map((shape, seed) => floats(shape, seed, -0.3, 0.3)),
        loose,
      );
    });

    it("multiplies a batch of products by a relu's slope, and lets a NaN through that", () => {
      const f: Fn = (a, b, x) => tf.mul(tf.step(x), tf.matMul(a, b));
      const x = tf.concat([floats([2, 19, 64], 3), tf.fill([2, 1, 64], NaN)], 1);
      for (const k of [2, 40]) agree(f, [floats([2, 20, k], 1), floats([2, k, 64], 2), x], loose);
    });

    if (rowsKeepBits)
      it('gives a row the same bits alone, in a first layer and in a head', () => {
        const layer = jit((x: Tensor, w: Tensor, bias: Tensor) => tf.relu(tf.add(tf.matMul(x, w), bias)));
        for (const [k, n] of [
          [1, 64],
          [4, 128],
          [7, 64],
          [64, 1],
          [48, 2],
          [8, 3],
          [304, 4],
        ]) {
          const [x, w, bias] = [floats([37, k], 1), floats([k, n], 2), floats([n], 3)];
          const rows = tf.split(x, 37).map((row) => layer(row, w, bias));
          expect(layer(x, w, bias).dataSync()).toEqual(tf.concat(rows).dataSync());
        }
      });

    it("TF.js's own fused product", () => {
      for (const activation of ['linear', 'relu', 'elu', 'relu6', 'leakyrelu', 'sigmoid', 'prelu'] as const) {
        const f: Fn = (a, b, bias) => tf.fused.matMul({ a, b, bias, activation, preluActivationWeights: bias });
        agree(f, [floats([5, 7], 1), floats([7, 9], 2), floats([9], 3)]);
      }
    });

    it('lets a NaN through a fused relu', () => {
      agree((x, w) => tf.relu(tf.matMul(x, w)), [tf.tensor([[NaN], [1]]), floats([1, 70], 1)]);
    });

    if (rowsKeepBits)
      it("gives a row the same bits whatever the batch's size and the row's place", () => {
        const [w1, b1, w2] = [floats([300, 139], 1, -0.1, 0.1), floats([139], 2), floats([139, 3], 3)];
        const network = jit((x: Tensor) => {
          const hidden = tf.tanh(tf.add(tf.matMul(x, w1), b1));
          const { mean, variance } = tf.moments(hidden, 1, true);
          const normal = tf.div(tf.sub(hidden, mean), tf.sqrt(variance));
          return tf.concat(
            [tf.logSoftmax(tf.matMul(normal, w2)), tf.expandDims(tf.sum(tf.transpose(hidden), 0), 1)],
            1,
          );
        });
        const x = floats([290, 300], 4);
        const all = network(x);
        for (const rows of [1, 2, 3, 7, 16, 33]) {
          expect(network(tf.slice(x, 255, rows)).dataSync()).toEqual(tf.slice(all, 255, rows).dataSync());
        }
      });

    it('gives the same bits on any number of threads', () => {
      const f = jit((a: Tensor, b: Tensor, bias: Tensor) => [
        tf.relu(tf.add(tf.matMul(a, b), bias)),
        tf.add(tf.matMul(b, a, true, true), tf.slice(bias, 0, 131)),
        tf.mul(tf.step(a), tf.matMul(tf.slice(a, 0, [131, 277]), b, false, true)),
        tf.mul(tf.step(b), tf.matMul(a, tf.slice(b, 0, [131, 277]), true)),
      ]);
      const inputs = [floats([131, 300], 1), floats([300, 277], 2), floats([277], 3)] as const;
      const bits = () => f(...inputs).map((y) => Buffer.from(y.dataSync().buffer).toString('base64'));
      const alone = bits();
      for (const threads of [2, 5, 3, 1]) {
        setKernelThreads(threads);
        expect(bits()).toEqual(alone);
      }
      expect(() => setKernelThreads(0)).toThrow(/positive whole number/);
    });
  });
}
