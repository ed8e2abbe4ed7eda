// Records element-wise steps, and simplifies the long expressions that TF.js's gradients produce.
import { lengthOf } from '../core/arrays.js';
import { type Graph, uniformValue } from './graph.js';
import { type DType, MAP_KINDS, type MapKind } from './instructions.js';
import { tf } from './tf.js';
import {
  broadcast,
  collapse,
  coversBuffer,
  isDense,
  isUniform,
  productColumns,
  restride,
  retype,
  type Shape,
  type Step,
  sameShape,
  sameView,
  type View,
} from './view.js';

/** Below this many columns, expanding a broadcast input is faster than visiting it row by row. */
const MIN_COLUMNS = 16;

/** Applies a kernel to inputs that broadcast together. `dtype`, the result's type, defaults to the last input's. */
export function map(graph: Graph, kind: MapKind, args: readonly View[], dtype = args[args.length - 1].dtype): View {
  let shape = args[0].shape;
  for (let i = 1; i < args.length; i++) shape = broadcastShapes(shape, args[i].shape);
  if (lengthOf(shape) === 0) return graph.fill(0, shape, dtype);
  const inputs = args.map((arg) => broadcast(arg, shape));
  const simpler = rewrite(graph, kind, inputs);
  if (simpler) return retype(simpler, dtype);
  const { buffer, offset, strides } = emit(graph, kind, inputs, dtype);
  return { buffer, offset, shape, strides, dtype, formula: { kind, args: inputs } };
}

export function broadcastShapes(a: Shape, b: Shape): Shape {
  return sameShape(a, b) ? a : tf.backend_util.assertAndGetBroadcastShape(a as number[], b as number[]);
}

export function cast(graph: Graph, x: View, dtype: DType): View {
  if (x.dtype === dtype) return x;
  if (dtype === 'int32') return map(graph, 'toInt', [x], dtype);
  if (dtype === 'float32') return x.dtype === 'bool' ? retype(x, dtype) : map(graph, 'toFloat', [x], dtype);
  return map(graph, x.dtype === 'int32' ? 'notEqualInt' : 'notEqual', [x, graph.fill(0)], dtype);
}

/**
 * Records a `map` step, whose kernel loops over rows and columns. Inputs that can't be read that way are copied first.
 */
function emit(graph: Graph, kind: MapKind, args: readonly View[], dtype: DType): View {
  // Along an axis on which every input repeats, so does the result.
  const full = args[0].shape;
  const shape = full.map((length, axis) => (args.every((arg) => arg.strides[axis] === 0) ? 1 : length));
  let inputs = args.map((arg) => restride(arg, shape, arg.strides));
  const collapseAxes = () =>
    collapse(
      shape,
      inputs.map((input) => input.strides),
    );
  let axes = collapseAxes();
  const last = axes[axes.length - 1];
  if (axes.length > 2 || (axes.length === 2 && last.length < MIN_COLUMNS) || last.strides.some((s) => s < 0 || s > 1)) {
    inputs = inputs.map((input) => (isUniform(input) ? input : graph.dense(input)));
    axes = collapseAxes();
  }
  const columns = axes[axes.length - 1];
  const rows = axes.length === 2 ? axes[0] : { length: 1, strides: inputs.map(() => columns.length) };
  const params = [rows.length, columns.length];
  for (let i = 0; i < inputs.length; i++) params.push(rows.strides[i], columns.strides[i]);
  const pointwise = inputs.map((_, i) => columns.strides[i] === 1 && rows.strides[i] === columns.length);
  const epilogue = asEpilogue(kind, args);
  const step = { op: 'map', kind: MAP_KINDS.indexOf(kind), inputs, params, pointwise, epilogue } as const;
  return broadcast(graph.compute(step, shape, dtype), full);
}

/** Describes a relu, its gradient or a bias addition that may be fused into the product before it. */
function asEpilogue(kind: MapKind, [a, b]: readonly View[]): Step['epilogue'] {
  if (kind === 'relu') return coversBuffer(a) ? { kind, product: a.buffer } : undefined;
  if (kind === 'reluGrad') return isDense(a) && coversBuffer(b) ? { kind, product: b.buffer, operand: a } : undefined;
  return kind === 'add' ? (asBias(a, b) ?? asBias(b, a)) : undefined;
}

function asBias(x: View, bias: View): Step['epilogue'] {
  const step = x.buffer.writers[0];
  if (!step || !coversBuffer(x) || x.shape.at(-1) !== (productColumns(step) ?? -1)) return undefined;
  const last = x.shape.length - 1;
  const isRow = x.shape.every((length, axis) => length === 1 || bias.strides[axis] === (axis === last ? 1 : 0));
  return isRow ? { kind: 'add', product: x.buffer, operand: bias } : undefined;
}

const argsOf = (x: View | undefined, kind: MapKind) => (x?.formula?.kind === kind ? x.formula.args : undefined);

/** If x was computed as `1 - y`, returns y. */
function complementOf(x: View): View | undefined {
  const args = argsOf(x, 'sub');
  return args && uniformValue(args[0]) === 1 ? args[1] : undefined;
}

/** A cheaper way to compute the same values, if one is known. No rewrite may hide a NaN, so x * 0 is not simplified. */
function rewrite(graph: Graph, kind: MapKind, [a, b, c]: readonly View[]): View | undefined {
  switch (kind) {
    case 'add':
      return uniformValue(b) === 0 ? a : uniformValue(a) === 0 ? b : asLerp(graph, a, b);
    case 'sub':
      return uniformValue(b) === 0 ? a : undefined;
    case 'div':
      return uniformValue(b) === 1 ? a : undefined;
    case 'mul':
      return rewriteFactor(graph, a, b) ?? rewriteFactor(graph, b, a);
    case 'pow': {
      const exponent = uniformValue(b);
      if (exponent === 2) return map(graph, 'square', [a]);
      if (exponent === 3) return map(graph, 'mul', [map(graph, 'square', [a]), a]);
      return exponent === 1 ? a : undefined;
    }
    case 'select': {
      const condition = uniformValue(a);
      return condition === undefined ? undefined : condition ? b : c;
    }
    default:
      return undefined;
  }
}

/** Matches `from + (to - from) * tau`, a target network's update, and does it in one pass with the same rounding. */
function asLerp(graph: Graph, from: View, step: View): View | undefined {
  const factors = argsOf(step, 'mul');
  const difference = argsOf(factors?.[0], 'sub');
  return factors && difference && sameView(difference[1], from)
    ? map(graph, 'lerp', [from, difference[0], factors[1]])
    : undefined;
}

function rewriteFactor(graph: Graph, factor: View, other: View): View | undefined {
  if (uniformValue(factor) === 1) return other;

  const tanh = argsOf(complementOf(factor), 'square');
  if (tanh) return map(graph, 'tanhGrad', [tanh[0], other]);

  // Taking the sign from relu(x) leaves x with no other reader, so the relu can be fused into the product that makes x.
  const step = argsOf(factor, 'step');
  if (step && uniformValue(step[1]) === 0) return map(graph, 'reluGrad', [map(graph, 'relu', [step[0]]), other]);

  const sigmoid = argsOf(factor, 'mul');
  const complement = sigmoid && complementOf(sigmoid[1]);
  if (complement && sameView(complement, sigmoid[0])) return map(graph, 'sigmoidGrad', [complement, other]);
  return undefined;
}
