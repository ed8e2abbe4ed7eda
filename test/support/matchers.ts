import { expect } from 'vitest';

expect.extend({
  /** Element by element, |actual - expected| <= absolute + relative * |expected|. NaN matches only NaN. */
  toBeAllClose(actual, expected, { absolute = 1e-6, relative = 1e-5 } = {}) {
    if (actual.length !== expected.length) {
      return { pass: false, message: () => `expected ${expected.length} values, got ${actual.length}` };
    }
    for (let i = 0; i < expected.length; i++) {
      const close =
        Object.is(actual[i], expected[i]) ||
        (Number.isFinite(expected[i]) &&
          Math.abs(actual[i] - expected[i]) <= absolute + relative * Math.abs(expected[i]));
      if (!close) return { pass: false, message: () => `at index ${i}: expected ${expected[i]}, got ${actual[i]}` };
    }
    return { pass: true, message: () => 'expected the arrays to differ' };
  },
});

const bytesOf = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);

// Vitest takes seconds over an agent's weights. Arrays whose bytes differ are still left to it.
expect.addEqualityTesters([
  (a, b) => (ArrayBuffer.isView(a) && a.constructor === b?.constructor && bytesOf(a).equals(bytesOf(b))) || undefined,
]);
