import { expect, it } from 'vitest';
import { compile, createFrozen, kernelInfo, linear, tf } from '#src/engine/index.js';
import { kernelSuites } from './suites/index.js';

process.env.FINCH_KERNELS = 'wasm';

it('uses the build that was asked for', () => {
  expect(kernelInfo()).toEqual({ build: 'wasm', instructions: 'simd128' });
});

it('holds no copy of a frozen matrix', () => {
  const w = createFrozen(32_768, 1024, 'bfloat16');
  const binding = compile((operands) => ({
    y: linear(operands.input('x', [1, 1024]), operands.matrix('w', w), tf.scalar(1, 'int32')),
  })).bind({ w: w.data, x: new Float32Array(1024) });
  const before = process.memoryUsage().external;
  binding.run();
  expect(process.memoryUsage().external - before).toBeLessThan(w.data.byteLength / 16);
});

kernelSuites();
