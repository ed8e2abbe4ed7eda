import { expect, it, vi } from 'vitest';
import { alignedFloats, jit, kernelInfo, type Tensor, tf, withKernelThreads } from '#src/engine/index.js';
import { kernels } from '#src/engine/kernels.js';
import { kernelSuites } from './suites/index.js';

process.env.FINCH_KERNELS = 'native';

it('flushes denormals during a run, and only then', () => {
  expect(kernelInfo().build).toBe('native');
  const tiny = tf.scalar(1e-20);
  expect(jit((x: Tensor) => tf.square(x))(tiny).arraySync()).toBe(0);
  expect(tf.square(tiny).arraySync()).toBeGreaterThan(0);
});

it('allocates arrays on cache lines', () => {
  for (const length of [1, 100, 1 << 20]) {
    const array = alignedFloats(length);
    expect([array.length, kernels().misalignment(array)]).toEqual([length, 0]);
  }
});

it('restores the number of threads, even after an error', () => {
  const setThreads = vi.spyOn(kernels(), 'setThreads');
  const fail = () => expect.unreachable();
  withKernelThreads(2, () => expect(() => withKernelThreads(3, fail)).toThrow());
  expect(setThreads.mock.calls.flat()).toEqual([2, 3, 2, 1]);
  setThreads.mockRestore();
});

kernelSuites();
