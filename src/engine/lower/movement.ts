// TF.js's kernels that make, rearrange or index tensors.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import type { DType } from '../instructions.js';
import { type Tensor, tf } from '../tf.js';
import { permute, restride, slice, sliceAlong, Unsupported, type View } from '../view.js';
import { compare } from './arithmetic.js';
import { type Axes, parseAxes, type Rules, requireType } from './rule.js';

/** Passes a view off as a tensor, for those of TF.js's helpers that read only a tensor's shape. */
const asShapeOnly = (x: View) => ({ shape: x.shape, rank: x.shape.length }) as Tensor;

function expandDims(graph: Graph, x: View, axis: number): View {
  const rank = x.shape.length;
  if (axis < -rank - 1 || axis > rank) throw new Error(`The axis must be in [${-rank - 1}, ${rank}], not ${axis}.`);
  return graph.reshape(x, x.shape.toSpliced(axis < 0 ? rank + axis + 1 : axis, 0, 1));
}

function concat(graph: Graph, pieces: View[], axis: number): View {
  const [along] = parseAxes(axis, pieces[0]);
  const shapes = pieces.map((piece) => requireType(piece, pieces[0].dtype).shape as number[]);
  tf.backend_util.assertParamsConsistent(shapes, along);
  return graph.concat(pieces, along);
}

function range(graph: Graph, start: number, stop: number, given: number, dtype: DType): View {
  // As in TF.js, the default step follows the direction, and each value comes from the rounded one before it.
  const step = stop < start && given === 1 ? -1 : given;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  const values = dtype === 'int32' ? new Int32Array(length) : new Float32Array(length);
  for (let i = 0; i < length; i++) values[i] = i === 0 ? start : values[i - 1] + step;
  return graph.constant(values, [length], dtype);
}

export const movementRules: Rules = {
  Identity: (_, { x }) => x,
  ZerosLike: (graph, { x }) => graph.fill(0, x.shape, x.dtype),
  OnesLike: (graph, { x }) => graph.fill(1, x.shape, x.dtype),
  Fill(graph, _, { shape, value, dtype }: { shape: number[]; value: number | string; dtype?: DType | 'complex64' }) {
    if (typeof value === 'string' || dtype === 'complex64') throw new Unsupported(dtype ?? 'string');
    return graph.fill(Number(value), shape, dtype ?? (tf.util.inferDtype(value) as DType));
  },
  Range: (graph, _, { start, stop, step, dtype }: { start: number; stop: number; step: number; dtype: DType }) =>
    range(graph, start, stop, step, dtype),
  LinSpace(graph, _, { start, stop, num }: { start: number; stop: number; num: number }) {
    const values = new Float32Array(num);
    for (let i = 0; i < num; i++) values[i] = i === 0 ? start : values[i - 1] + (stop - start) / (num - 1);
    return graph.constant(values, [num], 'float32');
  },

  Reshape: (graph, { x }, { shape }: { shape: number[] }) =>
    graph.reshape(x, tf.util.inferFromImplicitShape(shape, lengthOf(x.shape)).slice()),
  ExpandDims: (graph, { input }, { dim }: { dim: number }) => expandDims(graph, input, dim),
  Transpose(_, { x }, { perm }: { perm: number[] }) {
    if (new Set(perm).size !== x.shape.length) throw new Error(`[${perm}] is not a permutation of the axes.`);
    return permute(x, perm);
  },
  Reverse(_, { x }, { dims }: { dims: Axes }) {
    if (lengthOf(x.shape) === 0) return x;
    const axes = parseAxes(dims, x);
    const last = x.shape.map((length, axis) => (axes.includes(axis) ? length - 1 : 0));
    const strides = x.strides.map((stride, axis) => (axes.includes(axis) ? -stride : stride));
    return restride(slice(x, last, x.shape), x.shape, strides);
  },
  Slice(_, { x }, attrs: { begin: number | number[]; size?: number | number[] }) {
    const [begin, size] = tf.slice_util.parseSliceParams(asShapeOnly(x), attrs.begin, attrs.size);
    tf.slice_util.assertParamsValid(asShapeOnly(x), begin, size);
    if ([...begin, ...size].some((value) => !Number.isInteger(value) || value < 0)) {
      throw new Error(`A slice from [${begin}] of size [${size}] does not fit the shape [${x.shape}].`);
    }
    return slice(x, begin, size);
  },
  SplitV(_, { x }, attrs: { numOrSizeSplits: number | number[]; axis: number }) {
    const [axis] = parseAxes(attrs.axis, x);
    let end = 0;
    return tf.backend_util.prepareSplitSize(asShapeOnly(x), attrs.numOrSizeSplits, axis).map((length) => {
      end += length;
      return sliceAlong(x, axis, end - length, length);
    });
  },
  Unpack(graph, { value }, attrs: { axis: number }) {
    const [axis] = parseAxes(attrs.axis, value);
    const shape = value.shape.toSpliced(axis, 1);
    return Array.from({ length: value.shape[axis] }, (_, i) => graph.reshape(sliceAlong(value, axis, i, 1), shape));
  },
  Concat: (graph, inputs, { axis }: { axis: number }) => concat(graph, Object.values(inputs), axis),
  Pack(graph, inputs, { axis }: { axis: number }) {
    const pieces = Object.values(inputs).map((x) => expandDims(graph, x, axis));
    return concat(graph, pieces, axis);
  },
  Tile(graph, { x }, { reps }: { reps: number[] }) {
    const repeated = restride(
      x,
      x.shape.flatMap((length, axis) => [reps[axis], length]),
      x.strides.flatMap((stride) => [0, stride]),
    );
    return graph.reshape(
      repeated,
      x.shape.map((length, axis) => length * reps[axis]),
    );
  },
  PadV2: (graph, { x }, { paddings, constantValue }: { paddings: [number, number][]; constantValue: number }) =>
    paddings.reduce((padded, [before, after], axis) => {
      if (before < 0 || after < 0) throw new Unsupported('a negative padding');
      const border = (length: number) => graph.fill(constantValue, padded.shape.with(axis, length), x.dtype);
      return graph.concat([border(before), padded, border(after)], axis);
    }, x),

  OneHot(graph, { indices }, attrs: { depth: number; onValue: number; offValue: number; dtype: DType }) {
    const { depth, onValue, offValue, dtype } = attrs;
    const hot = compare(graph, 'equal', expandDims(graph, indices, -1), range(graph, 0, depth, 1, 'int32'));
    return map(graph, 'select', [hot, graph.fill(onValue, [], dtype), graph.fill(offValue, [], dtype)]);
  },
  GatherV2(graph, { x, indices }, attrs: { axis: number; batchDims?: number }) {
    const [axis] = parseAxes(attrs.axis, x);
    const { batchSize, outerSize, dimSize, sliceSize, outputShape } =
      tf.backend_util.segment_util.collectGatherOpShapeInfo(
        asShapeOnly(x),
        asShapeOnly(indices),
        axis,
        attrs.batchDims ?? 0,
      );
    const params = [batchSize, outerSize, dimSize, lengthOf(indices.shape) / batchSize, sliceSize];
    const inputs = [graph.dense(x), graph.dense(requireType(indices, 'int32'))];
    return graph.compute({ op: 'gather', kind: 0, inputs, params }, outputShape, x.dtype);
  },
  UnsortedSegmentSum(graph, { x, segmentIds }, { numSegments }: { numSegments: number }) {
    const [count, ...rest] = x.shape;
    if (segmentIds.shape.length !== 1 || segmentIds.shape[0] !== count) throw new Unsupported('ids of this shape');
    const inputs = [graph.dense(requireType(x)), graph.dense(requireType(segmentIds, 'int32'))];
    const params = [count, lengthOf(rest), numSegments];
    return graph.compute({ op: 'segmentSum', kind: 0, inputs, params }, [numSegments, ...rest], 'float32');
  },
};
