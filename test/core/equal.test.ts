import { isDeepStrictEqual } from 'node:util';
import { expect, it } from 'vitest';
import { deepEqual } from '#src/core/equal.js';

const values = () => [
  ...[0, -0, Number.NaN, '0', null, undefined, new Date(0), new Date(1)],
  ...[[], [undefined], [1, [2]], [1, [3]], Float32Array.of(1, Number.NaN), Float32Array.of(1), Float64Array.of(1)],
  ...[{}, Object.create(null), { a: undefined }, { b: undefined }, { a: 1, b: [2] }, { b: [2], a: 1 }],
  ...[new Map([['a', 1]]), new Map([['a', 2]]), new Set([1]), new Set([2])],
];

it("deepEqual agrees with Node's isDeepStrictEqual on plain data", () => {
  const compareAll = (equal) => values().map((a) => values().map((b) => equal(a, b)));
  expect(compareAll(deepEqual)).toEqual(compareAll(isDeepStrictEqual));
});
