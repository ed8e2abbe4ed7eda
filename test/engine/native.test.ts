import { expect, it } from 'vitest';
import { jit, kernelInfo, type Tensor, tf } from '#src/engine/index.js';
import { kernelSuites } from './suites/index.js';

process.env.FINCH_KERNELS = 'native';

it('flushes denormals during a run, and only then', () => {
  expect(kernelInfo().build).toBe('native');
  const tiny = tf.scalar(1e-20);
  expect(jit((x: Tensor) => tf.square(x))(tiny).arraySync()).toBe(0);
  expect(tf.square(tiny).arraySync()).toBeGreaterThan(0);
});

kernelSuites();
