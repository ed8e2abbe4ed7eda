// Checks the proof that an instruction stays inside its arrays.
import { expect } from 'vitest';
import { OPS, type Op } from '#src/engine/instructions.js';
import { kernels } from '#src/engine/kernels.js';

/** `sizes` are those of the arrays that it refers to. */
export type Instruction = [op: Op, kind: number, params: number[], sizes: number[]];

export function accepts([op, kind, params, sizes]: Instruction): boolean {
  const instruction = [OPS.indexOf(op), kind, sizes.length, params.length, ...sizes.flatMap((_, i) => [i, 0])];
  const words = [0, sizes.length, ...sizes.flatMap((size) => [size, 4]), ...instruction, ...params];
  return kernels().check(Int32Array.from(words.with(0, words.length))) === 0;
}

/** The sizes must be the least that are accepted. The parameters at `lengths` must be refused when they are absurd. */
export function expectTightBounds([op, kind, params, sizes]: Instruction, lengths: number[]): void {
  expect(accepts([op, kind, params, sizes]), op).toBe(true);
  sizes.forEach((size, i) => {
    expect(accepts([op, kind, params, sizes.with(i, size - 1)]), `${op} ${i}`).toBe(false);
  });
  for (const at of lengths) {
    for (const length of [-1, 0, 2 ** 31 - 1])
      expect(accepts([op, kind, params.with(at, length), sizes]), op).toBe(false);
  }
}
