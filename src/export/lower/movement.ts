// TF.js's kernels that only rearrange elements.
import { lengthOf } from '../../core/arrays.js';
import { tf } from '../../engine/index.js';
import type { Axes } from '../../engine/lower/rule.js';
import { broadcast, concat, constant, filled, map, type Node, reshape, slice, take, transpose } from '../node.js';
import { axesOf, type Rules } from './rule.js';

const vectorOf = (length: number, value: (i: number) => number): Node =>
  constant(Array.from({ length }, (_, i) => value(i)));

/**
 * Gathers along `axis`. The first `batchDims` axes of `x` and `indices` are batch axes. The result's elements are in
 * the right order, but the caller must reshape it.
 */
function gather(x: Node, indices: Node, axis: number, batchDims = 0): Node {
  const [batch, outer] = [lengthOf(x.shape.slice(0, batchDims)), lengthOf(x.shape.slice(batchDims, axis))];
  const [length, inner] = [x.shape[axis], lengthOf(x.shape.slice(axis + 1))];
  const count = lengthOf(indices.shape) / batch;
  const matrix = reshape(transpose(reshape(x, [batch, outer, length, inner]), [0, 2, 1, 3]), [
    batch * length,
    outer * inner,
  ]);
  const flat = reshape(indices, [batch * count]);
  const starts = vectorOf(batch * count, (i) => Math.floor(i / count) * length);
  const rows = take(matrix, batch > 1 ? map('Add', flat, starts) : flat);
  return transpose(reshape(rows, [batch, count, outer, inner]), [0, 2, 1, 3]);
}

export function reverse(x: Node, axis: number): Node {
  const length = x.shape[axis];
  const backwards = vectorOf(length, (i) => length - 1 - i);
  return reshape(gather(x, backwards, axis), x.shape);
}

export const movementRules: Rules = {
  Reshape: ({ x }) => x,
  ExpandDims: ({ input }) => input,
  Transpose: ({ x }, { perm }: { perm: number[] }) => transpose(x, perm),
  Reverse: ({ x }, { dims }: { dims: Axes }) => axesOf(dims, x).reduce(reverse, x),
  Slice({ x }, attrs: { begin: number | number[] }, [{ shape }]) {
    const begin = [attrs.begin].flat();
    return shape.reduce((part, length, axis) => slice(part, axis, begin[axis] ?? 0, length), x);
  },
  SplitV({ x }, attrs: { axis: number }, outputs) {
    const [axis] = axesOf(attrs.axis, x);
    let end = 0;
    return outputs.map(({ shape }) => {
      end += shape[axis];
      return slice(x, axis, end - shape[axis], shape[axis]);
    });
  },
  Unpack: ({ value }, { axis }: { axis: number }, outputs) =>
    outputs.map((_, i) => slice(value, axesOf(axis, value)[0], i, 1)),
  Concat: (inputs, { axis }: { axis: number }) => concat(Object.values(inputs), axesOf(axis, inputs[0])[0]),
  Pack(inputs, attrs: { axis: number }, [{ shape }]) {
    const [axis] = tf.util.parseAxisParam(attrs.axis, shape as number[]);
    const parts = Object.values(inputs).map((x) => reshape(x, shape.with(axis, 1)));
    return concat(parts, axis);
  },
  Tile({ x }, { reps }: { reps: number[] }) {
    const interleaved = (times: (axis: number) => number) => x.shape.flatMap((length, axis) => [times(axis), length]);
    const [once, repeated] = [interleaved(() => 1), interleaved((axis) => reps[axis])];
    return broadcast(reshape(x, once), repeated);
  },
  PadV2: ({ x }, { paddings, constantValue }: { paddings: [number, number][]; constantValue: number }) =>
    paddings.reduce((padded, [before, after], axis) => {
      const border = (length: number) => filled(constantValue, padded.shape.with(axis, length));
      return concat([border(before), padded, border(after)], axis);
    }, x),
  OneHot({ indices }, { depth, onValue, offValue }: { depth: number; onValue: number; offValue: number }) {
    const classes = vectorOf(depth, (i) => i);
    return map('Where', map('Equal', reshape(indices, [...indices.shape, 1]), classes), onValue, offValue);
  },
  GatherV2: ({ x, indices }, { axis, batchDims }: { axis: number; batchDims?: number }) =>
    gather(x, indices, axesOf(axis, x)[0], batchDims),
};
