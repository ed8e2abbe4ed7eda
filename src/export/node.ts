// The intermediate representation that both export formats are generated from. A node is a dense float32 tensor, for
// one observation.
import { lengthOf } from '../core/arrays.js';
import { sum } from '../core/statistics.js';
import { broadcastShapes } from '../engine/elementwise.js';
import { denseStrides, type Shape, sameShape } from '../engine/view.js';

// biome-ignore format: by the number of inputs
/** Element-wise functions, named as in ONNX, which has all but `Trunc`. `Mod` keeps the dividend's sign. */
export type MapKind =
  | 'Neg' | 'Abs' | 'Sign' | 'Round' | 'Floor' | 'Ceil' | 'Trunc' | 'Sqrt' | 'Reciprocal' | 'Exp' | 'Log' | 'Not'
  | 'Sin' | 'Cos' | 'Tan' | 'Sinh' | 'Cosh' | 'Tanh' | 'Atanh' | 'Erf' | 'Relu' | 'Elu' | 'Selu' | 'Sigmoid' | 'Softplus'
  | 'Add' | 'Sub' | 'Mul' | 'Div' | 'Mod' | 'Pow' | 'Max' | 'Min' | 'Equal' | 'Less' | 'LessOrEqual' | 'And' | 'Or'
  | 'Where';

export type ReduceKind = 'Sum' | 'Mean' | 'Prod' | 'Max' | 'Min' | 'ArgMax' | 'ArgMin';

/** A sliding window. Each field is [height, width]. `pads` is the padding at the top and on the left. */
export type Window = Record<'size' | 'strides' | 'dilations' | 'pads', readonly [number, number]>;

type Operation =
  | { op: 'input'; name: string }
  | { op: 'constant'; values: Float32Array }
  /** An operation that can't be exported. It is an error only if an action depends on it. */
  | { op: 'unsupported'; reason: string }
  | { op: 'reshape' }
  | { op: 'broadcast' }
  | { op: 'transpose'; order: readonly number[] }
  | { op: 'slice'; axis: number; start: number }
  | { op: 'concat'; axis: number }
  | { op: 'map'; kind: MapKind }
  /** The reduced axis is kept, with length 1. */
  | { op: 'reduce'; kind: ReduceKind; axis: number }
  /** The rows of a matrix at a vector of indices. */
  | { op: 'take' }
  /** A matrix product, [m, k] × [k, n], or a batch of such products. */
  | { op: 'product' }
  /**
   * A convolution or pooling over [images, height, width, channels]. A convolution's second input is its constant
   * filter, laid out as in TF.js.
   */
  | { op: 'window'; kind: 'convolve' | 'depthwise' | 'max' | 'mean'; window: Window };

export type Node = Operation & { readonly shape: Shape; readonly inputs: readonly Node[] };
export type NodeOf<Op extends Node['op']> = Node & { op: Op };

export function input(name: string, shape: Shape): NodeOf<'input'> {
  return { op: 'input', name, shape, inputs: [] };
}

export function constant(values: ArrayLike<number>, shape: Shape = [values.length]): Node {
  return {
    op: 'constant',
    values: values instanceof Float32Array ? values : Float32Array.from(values),
    shape,
    inputs: [],
  };
}

export function filled(value: number, shape: Shape): Node {
  return constant(new Float32Array(lengthOf(shape)).fill(value), shape);
}

export function unsupported(reason: string, shape: Shape): Node {
  return { op: 'unsupported', reason, shape, inputs: [] };
}

/** The strides that read a dense tensor of shape `from` as if it were broadcast to the shape `to`. */
export function broadcastStrides(from: Shape, to: Shape): number[] {
  const strides = denseStrides(from).map((stride, axis) => (from[axis] === 1 ? 0 : stride));
  return [...new Array<number>(to.length - from.length).fill(0), ...strides];
}

/** The strides and offset at which a broadcast, a transpose or a slice reads its input. */
export function inputIndexing(node: NodeOf<'broadcast' | 'transpose' | 'slice'>): { strides: Shape; offset: number } {
  const from = node.inputs[0].shape;
  const strides = denseStrides(from);
  if (node.op === 'slice') return { strides, offset: node.start * strides[node.axis] };
  if (node.op === 'transpose') return { strides: node.order.map((axis) => strides[axis]), offset: 0 };
  return { strides: broadcastStrides(from, node.shape), offset: 0 };
}

/** Computes the node now if its input is a constant, and otherwise returns it unchanged. */
function foldConstant(node: NodeOf<'broadcast' | 'transpose' | 'slice'>): Node {
  const { shape, inputs } = node;
  const [x] = inputs;
  if (x.op !== 'constant') return node;
  const { strides, offset } = inputIndexing(node);
  const dense = denseStrides(shape);
  const inputIndex = (i: number): number =>
    strides.reduce((at, stride, axis) => at + (Math.floor(i / dense[axis]) % shape[axis]) * stride, offset);
  return constant(
    new Float32Array(lengthOf(shape)).map((_, i) => x.values[inputIndex(i)]),
    shape,
  );
}

export function reshape(x: Node, shape: Shape): Node {
  if (sameShape(x.shape, shape)) return x;
  if (x.op === 'reshape') return reshape(x.inputs[0], shape);
  return x.op === 'constant' ? constant(x.values, shape) : { op: 'reshape', shape, inputs: [x] };
}

export function broadcast(x: Node, shape: Shape): Node {
  return lengthOf(x.shape) === lengthOf(shape)
    ? reshape(x, shape)
    : foldConstant({ op: 'broadcast', shape, inputs: [x] });
}

export function transpose(x: Node, order: readonly number[]): Node {
  const shape = order.map((axis) => x.shape[axis]);
  const nonUnitAxes = order.filter((axis) => x.shape[axis] > 1);
  if (nonUnitAxes.every((axis, i) => i === 0 || axis > nonUnitAxes[i - 1])) return reshape(x, shape);
  return foldConstant({ op: 'transpose', order, shape, inputs: [x] });
}

export function slice(x: Node, axis: number, start: number, length: number): Node {
  if (length === x.shape[axis]) return x;
  const shape = x.shape.with(axis, length);
  if (length === 0) return filled(0, shape);
  // A policy slices the concatenated parts of its observation. Slicing the part itself shows which inputs an action
  // really depends on.
  if (x.op === 'concat' && x.axis === axis) {
    let from = start;
    for (const part of x.inputs) {
      if (from >= 0 && from + length <= part.shape[axis]) return slice(part, axis, from, length);
      from -= part.shape[axis];
    }
  }
  return foldConstant({ op: 'slice', axis, start, shape, inputs: [x] });
}

export function concat(parts: readonly Node[], axis: number): Node {
  const inputs = parts.filter((part) => part.shape[axis] > 0);
  if (inputs.length <= 1) return inputs[0] ?? parts[0];
  const shape = inputs[0].shape.with(axis, sum(inputs.map((part) => part.shape[axis])));
  return { op: 'concat', axis, shape, inputs };
}

/** An element-wise function of inputs that broadcast together. */
export function map(kind: MapKind, ...args: (Node | number)[]): Node {
  const nodes = args.map((arg) => (typeof arg === 'number' ? filled(arg, []) : arg));
  const shape = nodes.map((node) => node.shape).reduce(broadcastShapes);
  const inputs = nodes.map((node) =>
    node.op === 'constant' && node.values.every((value) => value === node.values[0])
      ? filled(node.values[0], [])
      : node,
  );
  return broadcast({ op: 'map', kind, inputs, shape: inputs.map((node) => node.shape).reduce(broadcastShapes) }, shape);
}

export function reduce(kind: ReduceKind, x: Node, axis: number): Node {
  return { op: 'reduce', kind, axis, shape: x.shape.with(axis, 1), inputs: [x] };
}

export function take(matrix: Node, indices: Node): Node {
  return { op: 'take', shape: [indices.shape[0], matrix.shape[1]], inputs: [matrix, indices] };
}

/** The roots and every node that they depend on, each after its inputs. */
export function topologicalOrder(roots: readonly Node[]): Node[] {
  const seen = new Set<Node>();
  const visit = (node: Node): void => {
    if (seen.has(node)) return;
    node.inputs.forEach(visit);
    seen.add(node);
  };
  roots.forEach(visit);
  return [...seen];
}
