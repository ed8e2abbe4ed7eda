import { createHash } from 'node:crypto';
import type { Tensor4D as Image, Tensor3D } from '@tensorflow/tfjs-core';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jit, type Tensor, tf, withKernelThreads } from '#src/engine/index.js';
import { REDUCE_KINDS } from '#src/engine/instructions.js';
import { accepts, expectTightBounds, type Instruction } from '../bounds.js';
import { agree, type Fn, floats, forAll, ints, withGradients } from '../oracle.js';

const loose = { absolute: 3e-4, relative: 1e-4 };
const pair = (min: number, max: number) => fc.tuple(fc.integer({ min, max }), fc.integer({ min, max }));
const channels = fc.constantFrom(1, 2, 3, 4, 8, 11, 17, 35);
const windows = fc.record({
  batch: fc.integer({ min: 1, max: 3 }),
  kernel: pair(1, 3),
  // How much larger the image is than the kernel.
  spare: pair(0, 3),
  strides: pair(1, 3),
  pad: fc.constantFrom<'same' | 'valid' | number>('same', 'valid', 1),
  depth: channels,
});

const bits = (tensors: Tensor[]) => tensors.map((y) => createHash('sha1').update(y.dataSync()).digest('hex'));

export function convolutionSuite(): void {
  describe('convolutions', () => {
    it('of any kernel, stride, padding and format, with gradients', () => {
      const cases = fc.tuple(windows, channels, fc.constantFrom('NHWC', 'NCHW'));
      forAll(cases, 20, ([{ batch, kernel, spare, strides, pad, depth }, filters, format], seed) => {
        const size = [kernel[0] + spare[0], kernel[1] + spare[1]];
        const x = floats(format === 'NHWC' ? [batch, ...size, depth] : [batch, depth, ...size], seed);
        const f: Fn = (x, w) => tf.conv2d(x as Image, w as Image, strides, pad, format);
        agree(withGradients(f), [x, floats([...kernel, depth, filters], seed + 1)], loose);
      });
    });

    it('depthwise, with gradients', () => {
      forAll(
        fc.tuple(windows, fc.constantFrom(1, 2)),
        8,
        ([{ batch, kernel, spare, strides, pad, depth }, copies], seed) => {
          const x = floats([batch, kernel[0] + spare[0], kernel[1] + spare[1], depth], seed);
          const f: Fn = (x, w) => tf.depthwiseConv2d(x as Image, w as Image, strides, pad);
          agree(withGradients(f), [x, floats([...kernel, depth, copies], seed + 1)], loose);
        },
      );
    });

    it.each([
      ['many windows', [1, 29, 28, 1], [2, 2, 1, 3]],
      ['many images', [90, 3, 3, 2], [2, 1, 2, 2]],
      ['many channels in', [1, 2, 3, 70], [2, 2, 70, 3]],
      ['many channels out', [1, 2, 3, 2], [2, 2, 2, 270]],
    ])('across the edges of blocks: %s', (_, image, filter) => {
      const f: Fn = (x, w, bias) => tf.relu(tf.add(tf.conv2d(x as Image, w as Image, 1, 'same'), bias));
      agree(withGradients(f), [floats(image, 1), floats(filter, 2), floats([filter[3]], 3)], loose);
    });

    it('dilated, transposed, rounded up, on views, and empty', () => {
      const f = (x: Image, w: Image) => [
        tf.conv2d(x, w, 1, 'same', 'NHWC', [2, 3]),
        tf.conv2d(x, w, 2, 0, 'NHWC', 1, 'ceil'),
        tf.conv2d(x, w, 2, [
          [0, 0],
          [2, 0],
          [1, 3],
          [0, 0],
        ]),
        tf.conv2d(tf.reverse(x), tf.transpose(w, [1, 0, 2, 3]), 1, 'valid'),
        tf.conv2d(tf.onesLike(x), w, 1, 'valid'),
        tf.conv2d(tf.slice(x, 0, 0), w, 1, 'same'),
        tf.separableConv2d(x, w, tf.ones([1, 1, 9, 2]) as Image, 1, 'same', 2),
        tf.conv2dTranspose(x, w, [2, 12, 10, 3], 2, 'same'),
        tf.conv1d(tf.reshape(x, [2, 30, 3]) as Tensor3D, tf.reshape(w, [6, 3, 3]) as Tensor3D, 2, 'same'),
      ];
      agree(f as Fn, [floats([2, 6, 5, 3], 1), floats([3, 2, 3, 3], 2)], loose);
    });

    it("TF.js's own fused convolution", () => {
      const inputs = [floats([2, 3, 4, 3], 1), floats([2, 2, 3, 5], 2), floats([5], 3)];
      for (const dataFormat of ['NHWC', 'NCHW'] as const) {
        for (const activation of ['linear', 'relu', 'prelu', 'leakyrelu'] as const) {
          const options = { strides: 1, pad: 'same', dataFormat, activation, leakyreluAlpha: 0.1 } as const;
          const f: Fn = (x, w, bias) =>
            tf.fused.conv2d({ x: x as Image, filter: w as Image, bias, preluActivationWeights: bias, ...options });
          agree(dataFormat === 'NHWC' && activation === 'linear' ? withGradients(f) : f, inputs, loose);
        }
      }
    });

    it('gives an image the same bits in any batch and on any number of threads', () => {
      const [x, w] = [floats([13, 11, 11, 20], 1), floats([4, 4, 20, 40], 2)];
      const f = jit((x: Tensor, w: Tensor) => {
        const network = (x: Tensor, w: Tensor) =>
          tf.maxPool(tf.conv2d(x as Image, w as Image, 1, 'same'), 3, 2, 'same');
        return [network(x, w), ...tf.grads((x, w) => tf.sum(tf.square(network(x, w))))([x, w])];
      });
      const all = f(x, w);
      for (const rows of [1, 7]) {
        const some = f(tf.slice(x, 5, rows), w).slice(0, 2);
        expect(bits(some)).toEqual(bits(all.slice(0, 2).map((y) => tf.slice(y, 5, rows))));
      }
      for (const threads of [2, 5]) expect(withKernelThreads(threads, () => bits(f(x, w)))).toEqual(bits(all));
    });

    it('accepts windows only if they stay inside their arrays', () => {
      // Two images of 4×5×3, windows of 2×3 that are 2 apart, and 7 filters.
      const grids = [2, 60, 2, 30, 2, 6, 2, 15, 3, 3, 3, 1];
      const [max, sum] = [REDUCE_KINDS.indexOf('max'), REDUCE_KINDS.indexOf('sum')];
      const instructions: Instruction[] = [
        ['convolve', 1, [...grids, 7], [56, 120, 126, 7]],
        ['convolveGrad', 0, [...grids, 7], [120, 56, 126]],
        ['pool', max, [...grids, 3], [24, 120]],
        ['poolGrad', sum, [...grids, 3], [120, 24]],
        ['poolGrad', max, [...grids, 3], [120, 24, 120, 24]],
      ];
      for (const [op, kind, params, sizes] of instructions) {
        expectTightBounds([op, kind, params, sizes], [0, 2, 4, 6, 8, 10, 12]);
        for (const at of [1, 3, 5, 7, 9, 11]) {
          for (const stride of [-1, params[at] + 1])
            expect(accepts([op, kind, params.with(at, stride), sizes])).toBe(false);
        }
        // The other kernels take a window's row to be one run of elements.
        expect(accepts([op, kind, params.with(11, 0), sizes])).toBe(op === 'convolve');
      }
    });

    it('says when a window does not fit', () => {
      const f = jit((x: Tensor, w: Tensor) => tf.conv2d(x as Image, w as Image, 1, 'valid'));
      expect(() => f(floats([1, 2, 2, 1], 1), floats([5, 5, 1, 1], 2))).toThrow('5×5 does not fit an image of 2×2');
    });
  });

  describe('pooling', () => {
    it.each(['maxPool', 'avgPool'] as const)('%s, with gradients and ties', (name) => {
      forAll(windows, 10, ({ batch, kernel, spare, strides, pad, depth }, seed) => {
        const x = tf.cast(ints([batch, kernel[0] + spare[0], kernel[1] + spare[1], depth], seed, -3, 2), 'float32');
        // A window that held only padding would have no value.
        const padding = kernel.includes(1) && pad === 1 ? 'same' : pad;
        agree(
          withGradients((x) => tf[name](x as Image, kernel, strides, padding)),
          [x],
        );
      });
    });

    it('lets a NaN through', () => {
      const f = jit((x: Tensor) => tf.maxPool(x as Image, 2, 2, 'valid'));
      expect(f(tf.tensor([1, NaN, 3, 2], [1, 2, 2, 1])).dataSync()[0]).toBeNaN();
    });
  });
}
