import { expect, it } from 'vitest';
import { kernelInfo } from '#src/engine/index.js';
import { kernelSuites } from './suites/index.js';

process.env.FINCH_KERNELS = 'wasm';

it('uses the build that was asked for', () => {
  expect(kernelInfo()).toEqual({ build: 'wasm', instructions: 'simd128' });
});

kernelSuites();
