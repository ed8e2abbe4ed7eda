// TF.js's kernels that combine the elements along an axis.
import { lengthOf } from '../../core/arrays.js';
import { cast, map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { REDUCE_KINDS, type ReduceKind } from '../instructions.js';
import { permute, Unsupported, type View } from '../view.js';
import { type Axes, parseAxes, type Rule, type Rules, requireType } from './rule.js';

interface Attrs {
  axis?: Axes;
  reductionIndices?: Axes;
  keepDims?: boolean;
}

export function reduce(graph: Graph, kind: ReduceKind, x: View, attrs: Attrs = {}): View {
  const axes = parseAxes(attrs.axis ?? attrs.reductionIndices, x).sort((a, b) => a - b);
  if (new Set(axes).size < axes.length) throw new Unsupported('a repeated axis');
  const kept = x.shape.map((_, axis) => axis).filter((axis) => !axes.includes(axis));
  const shape = attrs.keepDims
    ? x.shape.map((length, axis) => (axes.includes(axis) ? 1 : length))
    : kept.map((axis) => x.shape[axis]);
  const length = lengthOf(axes.map((axis) => x.shape[axis]));
  const dtype = kind.startsWith('arg') ? 'int32' : x.dtype;
  if (length === 0) {
    if (kind === 'prod' || kind.startsWith('sum')) return graph.fill(kind === 'prod' ? 1 : 0, shape, dtype);
    throw new Unsupported('an empty axis');
  }
  if (length === 1 && kind !== 'sumSquares') {
    return kind.startsWith('arg') ? graph.fill(0, shape, dtype) : graph.reshape(x, shape);
  }
  const end = (axes.at(-1) ?? -1) + 1;
  const adjacent = axes.every((axis, i) => axis === axes[0] + i);
  const input = graph.dense(adjacent ? x : permute(x, [...kept, ...axes]));
  const inner = adjacent ? lengthOf(x.shape.slice(end)) : 1;
  // The order of summation depends on which axes are reduced and not on their lengths, so batch size changes no bits.
  const params = [lengthOf(shape) / inner, length, inner, Number(!adjacent || end === x.shape.length)];
  return graph.compute({ op: 'reduce', kind: REDUCE_KINDS.indexOf(kind), inputs: [input], params }, shape, dtype);
}

const reduction =
  (kind: ReduceKind, onInts?: ReduceKind): Rule =>
  (graph, { x }, attrs: Attrs) =>
    x.dtype === 'int32' && onInts
      ? reduce(graph, onInts, x, attrs)
      : reduce(graph, kind, requireType(x, 'float32', 'bool'), attrs);

const scan =
  (kind: 'sum' | 'prod'): Rule =>
  (graph, { x }, attrs: { axis: number; exclusive: boolean; reverse: boolean }) => {
    const [axis] = parseAxes(attrs.axis, x);
    const onInts = kind === 'sum' && x.dtype !== 'float32';
    const input = graph.dense(onInts ? cast(graph, x, 'int32') : requireType(x));
    const lengths = [lengthOf(x.shape.slice(0, axis)), x.shape[axis], lengthOf(x.shape.slice(axis + 1))];
    const params = [...lengths, Number(attrs.exclusive), Number(attrs.reverse)];
    const index = REDUCE_KINDS.indexOf(onInts ? 'sumInt' : kind);
    return graph.compute({ op: 'scan', kind: index, inputs: [input], params }, x.shape, input.dtype);
  };

export const reductionRules: Rules = {
  Sum: reduction('sum', 'sumInt'),
  Prod: reduction('prod'),
  Max: reduction('max', 'maxInt'),
  Min: reduction('min', 'minInt'),
  Any: reduction('max'),
  All: reduction('min'),
  ArgMax: reduction('argMax'),
  ArgMin: reduction('argMin'),
  Cumsum: scan('sum'),
  Cumprod: scan('prod'),
  Mean(graph, { x }, attrs: Attrs) {
    const sum = reduce(graph, 'sum', cast(graph, x, 'float32'), attrs);
    return map(graph, 'div', [sum, graph.fill(lengthOf(x.shape) / lengthOf(sum.shape) || 1)]);
  },
  Softmax(graph, { logits }) {
    const along = { axis: -1, keepDims: true };
    const weights = map(graph, 'exp', [map(graph, 'sub', [requireType(logits), reduce(graph, 'max', logits, along)])]);
    return map(graph, 'div', [weights, reduce(graph, 'sum', weights, along)]);
  },
};
