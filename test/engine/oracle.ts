// Compares compiled functions with the same functions run eagerly, on TF.js's JavaScript backend.
import fc from 'fast-check';
import { afterEach, expect } from 'vitest';
import { redirectWarnings } from '#src/core/warn.js';
import { jit, type Tensor, tf, valueAndGrads } from '#src/engine/index.js';

export type Fn = (...inputs: Tensor[]) => Tensor | Tensor[];

/** A function that fell back to running eagerly would agree with the oracle for no good reason. */
export function forbidFallback(): void {
  const warnings: string[] = [];
  redirectWarnings((message) => warnings.push(message));
  afterEach(() => expect(warnings.splice(0)).toEqual([]));
}

export function agree(f: Fn, inputs: Tensor[], tolerance = { absolute: 2e-5, relative: 2e-5 }): void {
  tf.tidy(() => {
    const [actual, expected] = [jit(f), f].map((g) => [g(...inputs)].flat());
    expect(actual.map((t) => [t.dtype, t.shape])).toEqual(expected.map((t) => [t.dtype, t.shape]));
    actual.forEach((t, i) => {
      const exact = t.dtype !== 'float32';
      expect(t.dataSync()).toBeAllClose(expected[i].dataSync(), exact ? { absolute: 0, relative: 0 } : tolerance);
    });
  });
}

/** f's results, and the gradients of a sum in which each element has a weight of its own. */
export function withGradients(f: Fn): Fn {
  return (...inputs) => {
    const weigh = (y: Tensor, i: number) => tf.sum(tf.mul(y, tf.tensor(values(y.size, i + 99), y.shape)));
    const loss = (params: Tensor[]) => ({ loss: tf.addN([f(...params)].flat().map(weigh)) });
    return [...[f(...inputs)].flat(), ...valueAndGrads(loss, inputs).grads];
  };
}

export function values(length: number, seed: number, low = -2, high = 2): Float32Array {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return Float32Array.from({ length }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return low + ((high - low) * state) / 2 ** 32;
  });
}

export function floats(shape: number[], seed: number, low = -2, high = 2): Tensor {
  return tf.tensor(values(tf.util.sizeFromShape(shape), seed, low, high), shape);
}

/** Whole numbers in [low, high). */
export function ints(shape: number[], seed: number, low = -9, high = 9): Tensor {
  return tf.tensor(Int32Array.from(values(tf.util.sizeFromShape(shape), seed, low, high), Math.floor), shape, 'int32');
}

export const seeds = fc.nat(1e6);

/** Lengths on both sides of each vector width. */
export function shapes(minLength = 0, maxLength = 4, maxSize = 700): fc.Arbitrary<number[]> {
  return fc
    .array(fc.constantFrom(1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 67), { minLength, maxLength })
    .filter((shape) => tf.util.sizeFromShape(shape) <= maxSize);
}

/** `count` shapes that broadcast together. */
export function broadcastable(count: number): fc.Arbitrary<number[][]> {
  return shapes().chain((shape) => {
    const kept = fc.array(fc.nat(2), { minLength: shape.length, maxLength: shape.length });
    const one = fc
      .tuple(kept, fc.constantFrom(0, 0, 1, 2))
      .map(([keep, dropped]) => shape.map((length, axis) => (keep[axis] ? length : 1)).slice(dropped));
    return fc.array(one, { minLength: count, maxLength: count });
  });
}

/** A shape with one of its axes. */
export const shapesWithAxis = shapes(1).chain((shape) => fc.tuple(fc.constant(shape), fc.nat(shape.length - 1)));

/** Set FINCH_FUZZ to a number to run that many times more cases, from another seed. */
const effort = Number(process.env.FINCH_FUZZ ?? 1);

export function forAll<T>(cases: fc.Arbitrary<T>, runs: number, check: (value: T, seed: number) => void): void {
  const property = fc.property(cases, seeds, (value, seed) => void tf.tidy(() => check(value, seed)));
  fc.assert(property, { seed: effort, numRuns: runs * effort });
}
