// A traced tensor is a strided view of a buffer, so slices, transposes and broadcasts cost nothing until a kernel
// needs its input laid out densely.
import { lengthOf } from '../core/arrays.js';
import type { DType, MapKind, Op } from './instructions.js';

export type Shape = readonly number[];

/** An array of 32-bit elements: a constant, an operand, or the result of steps. */
export interface GraphBuffer {
  readonly id: number;
  readonly size: number;
  /** The elements' bits, if the buffer is a constant. */
  readonly constant?: Int32Array;
  /** The steps that write the buffer: one, or one per piece of a concatenation. */
  writers: Step[];
  /** The `recomputable` layer that made the buffer, if one did. */
  layer?: Layer;
}

/** Steps whose results, but for the last, can be computed again for a backward pass. */
export interface Layer {
  readonly result: GraphBuffer;
}

/** A position in a buffer, counted in elements. */
export interface BufferRef {
  readonly buffer: GraphBuffer;
  readonly offset: number;
}

/** An instruction whose buffers have no addresses yet. */
export interface Step {
  readonly op: Op;
  readonly kind: number;
  readonly outputs: readonly BufferRef[];
  readonly inputs: readonly BufferRef[];
  readonly params: readonly number[];
  /** For each input, whether element i is read only to write element i, so that an output may overwrite it. */
  readonly pointwise?: readonly boolean[];
  /** The indices of the inputs that the kernel can read a piece at a time. */
  readonly streamedInputs?: readonly number[];
  /** A cheaper version of the step, which runs in its place if nothing reads the last output. */
  readonly withoutLastOutput?: Step;
  /**
   * Set if the step only adds a bias to a product, applies relu to it, or multiplies it by a relu's slope, and so may be
   * fused into the product. `operand` is the bias, or that relu's results.
   */
  readonly epilogue?: {
    readonly kind: 'add' | 'relu' | 'reluGrad';
    readonly product: GraphBuffer;
    readonly operand?: BufferRef;
  };
}

export interface View extends BufferRef {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly dtype: DType;
  /** How an element-wise result was made, for rewrites to match on. */
  readonly formula?: { readonly kind: MapKind; readonly args: readonly View[] };
}

/**
 * The number of columns of a step's result, if it is a product or a convolution: the steps that can fuse a bias and a
 * relu.
 */
export function productColumns({ op, params }: Step): number | undefined {
  return op === 'product' ? params[2] : op === 'convolve' ? params.at(-1) : undefined;
}

/** The multiply-adds of a step, if it is a product or a convolution, and otherwise 0. */
export function multiplyAdds({ op, params }: Step): number {
  if (op === 'product') return lengthOf(params.slice(0, 4));
  return op === 'convolve' ? lengthOf(params.filter((_, i) => i % 2 === 0)) : 0;
}

/** Thrown while tracing by an operation that has no compiled form. The function then runs eagerly. */
export class Unsupported extends Error {}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

export function denseStrides(shape: Shape): number[] {
  const strides = shape.slice();
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= shape[axis--]) strides[axis] = stride;
  return strides;
}

export function denseView(buffer: GraphBuffer, shape: Shape, dtype: DType, offset = 0): View {
  return { buffer, offset, shape, strides: denseStrides(shape), dtype };
}

export function restride(x: View, shape: Shape, strides: readonly number[], offset = x.offset): View {
  return { buffer: x.buffer, offset, shape, strides, dtype: x.dtype };
}

export function retype(x: View, dtype: DType): View {
  return x.dtype === dtype ? x : { buffer: x.buffer, offset: x.offset, shape: x.shape, strides: x.strides, dtype };
}

/** Whether a view's elements are contiguous and row-major. */
export function isDense({ shape, strides }: View): boolean {
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] !== 1 && strides[axis] !== stride) return false;
  }
  return true;
}

/** Whether every element is the same element of the buffer. */
export function isUniform({ shape, strides }: View): boolean {
  return shape.every((length, axis) => length === 1 || strides[axis] === 0);
}

/** Whether a view is all of its buffer, in order. */
export function coversBuffer(x: View): boolean {
  return x.offset === 0 && lengthOf(x.shape) === x.buffer.size && isDense(x);
}

export function sameView(a: View, b: View): boolean {
  return (
    a.buffer === b.buffer && a.offset === b.offset && sameShape(a.shape, b.shape) && sameShape(a.strides, b.strides)
  );
}

export function broadcast(x: View, shape: Shape): View {
  if (sameShape(x.shape, shape)) return x;
  const extra = shape.length - x.shape.length;
  const strides = shape.map((_, axis) => (axis < extra || x.shape[axis - extra] === 1 ? 0 : x.strides[axis - extra]));
  return restride(x, shape, strides);
}

export function permute(x: View, order: readonly number[]): View {
  return restride(
    x,
    order.map((axis) => x.shape[axis]),
    order.map((axis) => x.strides[axis]),
  );
}

export function slice(x: View, begin: readonly number[], shape: Shape): View {
  const offset = begin.reduce((sum, start, axis) => sum + start * x.strides[axis], x.offset);
  return restride(x, shape, x.strides, lengthOf(shape) === 0 ? 0 : offset);
}

export function sliceAlong(x: View, axis: number, start: number, length: number): View {
  return slice(x, x.shape.map(() => 0).with(axis, start), x.shape.with(axis, length));
}

export interface Axis {
  length: number;
  /** The stride in each of the arrays that are iterated together. */
  strides: number[];
}

/** Merges adjacent axes that are contiguous in each of several arrays of one shape. At least one axis is left. */
export function collapse(shape: Shape, arrays: readonly (readonly number[])[]): Axis[] {
  const axes: Axis[] = [];
  shape.forEach((length, axis) => {
    if (length === 1) return;
    const strides = arrays.map((array) => array[axis]);
    const outer = axes.at(-1);
    if (outer?.strides.every((stride, i) => stride === strides[i] * length)) {
      outer.length *= length;
      outer.strides = strides;
    } else {
      axes.push({ length, strides });
    }
  });
  return axes.length > 0 ? axes : [{ length: 1, strides: arrays.map(() => 1) }];
}

/** A view of the same elements with another shape, or undefined if that would need a copy. */
export function tryReshape(x: View, shape: Shape): View | undefined {
  if (sameShape(x.shape, shape)) return x;
  if (isDense(x) || lengthOf(shape) === 0) return restride(x, shape, denseStrides(shape));
  const runs = collapse(x.shape, [x.strides]);
  const strides = shape.map(() => 0);
  let taken = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] === 1) continue;
    const run = runs[runs.length - 1];
    strides[axis] = run.strides[0] * taken;
    taken *= shape[axis];
    if (run.length % taken !== 0) return undefined;
    if (taken === run.length) {
      runs.pop();
      taken = 1;
    }
  }
  return restride(x, shape, strides);
}
