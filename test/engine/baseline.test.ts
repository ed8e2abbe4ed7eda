import { expect, it } from 'vitest';
import { kernelInfo } from '#src/engine/index.js';
import { kernelSuites } from './suites/index.js';

const instructions = process.arch === 'arm64' ? 'neon' : 'baseline';
Object.assign(process.env, { FINCH_KERNELS: 'native', FINCH_INSTRUCTIONS: instructions });

it('uses the instruction set that was asked for', () => {
  expect(kernelInfo()).toEqual({ build: 'native', instructions });
});

kernelSuites();
