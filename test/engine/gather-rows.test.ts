import { describe, expect, it } from 'vitest';
import { wasmKernels } from '#src/engine/wasm.js';
import { loadAddon, nativeKernels } from '#src/node/addon.js';

const native = nativeKernels(loadAddon(), undefined);
const from = Float32Array.from({ length: 12 }, (_, i) => i);

describe.each([native, wasmKernels()])('$build', ({ gatherRows }) => {
  it('copies a part of each named row, and leaves the rows that the source lacks', () => {
    const rows = Int32Array.of(12, 9, 10, 13, -1, 12);
    const [pairs, singles] = [new Float32Array(12).fill(-1), new Float32Array(6).fill(-1)];
    gatherRows(from, 4, 10, rows, 2, pairs);
    gatherRows(from, 4, 10, rows, 1, singles);
    expect([...pairs]).toEqual([10, 11, -1, -1, 2, 3, -1, -1, -1, -1, 10, 11]);
    expect([...singles]).toEqual([9, -1, 1, -1, -1, 9]);
  });
});

it('the addon refuses to read past the end of a row', () => {
  expect(() => native.gatherRows(from, 4, 0, Int32Array.of(2), 3, new Float32Array(2))).toThrow(/do not fit/);
});
