// TF.js's element-wise kernels.
import { cast, map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import type { DType, MapKind } from '../instructions.js';
import { tf } from '../tf.js';
import { Unsupported, type View } from '../view.js';
import { type Rule, type Rules, requireType } from './rule.js';

type Arithmetic = 'add' | 'sub' | 'mul' | 'mod' | 'maximum' | 'minimum';
type Comparison = 'equal' | 'notEqual' | 'less' | 'lessEqual';

/** Applies a float32 kernel. A number among the arguments becomes a constant. */
function floatOp(graph: Graph, kind: MapKind, ...args: (View | number)[]): View {
  const views = args.map((arg) => (typeof arg === 'number' ? graph.fill(arg) : requireType(arg)));
  return map(graph, kind, views);
}

function arithmetic(graph: Graph, kind: Arithmetic, a: View, b: View | number): View {
  const other = typeof b === 'number' ? graph.fill(b, [], a.dtype) : requireType(b, a.dtype);
  return a.dtype === 'int32' ? map(graph, `${kind}Int`, [a, other]) : floatOp(graph, kind, a, other);
}

export function compare(graph: Graph, kind: Comparison, a: View, b: View): View {
  return map(graph, a.dtype === 'int32' ? `${kind}Int` : kind, [a, requireType(b, a.dtype)], 'bool');
}

/** The rule for a unary kernel. `onInts` computes it for an int32 input. */
const unary =
  (kind: MapKind, onInts?: (graph: Graph, x: View) => View): Rule =>
  (graph, { x }) =>
    onInts && x.dtype === 'int32' ? onInts(graph, x) : floatOp(graph, kind, x);

const binary =
  (kind: Arithmetic): Rule =>
  (graph, { a, b }) =>
    arithmetic(graph, kind, a, b);

function clamp(graph: Graph, x: View, low: number, high: number): View {
  if (x.dtype === 'int32' && ((low | 0) !== low || (high | 0) !== high))
    throw new Unsupported('int32 with such bounds');
  return arithmetic(graph, 'minimum', arithmetic(graph, 'maximum', x, low), high);
}

function prelu(graph: Graph, x: View, alpha: View | number): View {
  return floatOp(graph, 'leakyRelu', x, alpha);
}

/** Applies an activation, given by the name that TF.js's fused kernels use. */
export function activate(graph: Graph, name: string, x: View, alpha: View | number): View {
  if (name === 'linear') return x;
  if (name === 'relu' || name === 'elu' || name === 'sigmoid') return floatOp(graph, name, x);
  if (name === 'relu6') return clamp(graph, x, 0, 6);
  if (name === 'prelu' || name === 'leakyrelu') return prelu(graph, x, alpha);
  throw new Unsupported(name);
}

export const arithmeticRules: Rules = {
  Cast(graph, { x }, { dtype }: { dtype: DType | 'complex64' }) {
    if (dtype === 'complex64') throw new Unsupported(dtype);
    return cast(graph, x, dtype);
  },

  Neg: unary('neg', (graph, x) => arithmetic(graph, 'mul', x, -1)),
  Abs: unary('abs', (graph, x) => arithmetic(graph, 'maximum', x, arithmetic(graph, 'mul', x, -1))),
  Sign: unary('sign', (graph, x) => clamp(graph, x, -1, 1)),
  Square: unary('square', (graph, x) => arithmetic(graph, 'mul', x, x)),
  Relu: unary('relu', (graph, x) => arithmetic(graph, 'maximum', x, 0)),
  Round: unary('round', (_, x) => x),
  Floor: unary('floor'),
  Ceil: unary('ceil'),
  Sqrt: unary('sqrt'),
  Exp: unary('exp', (graph, x) => floatOp(graph, 'exp', cast(graph, x, 'float32'))),
  Expm1: unary('expm1'),
  Log: unary('log'),
  Log1p: unary('log1p'),
  Tanh: unary('tanh'),
  Sigmoid: unary('sigmoid'),
  Softplus: unary('softplus'),
  Erf: unary('erf'),
  Sin: unary('sin'),
  Cos: unary('cos'),
  Elu: unary('elu'),
  EluGrad: (graph, { y, dy }) => floatOp(graph, 'eluGrad', y, dy),
  Reciprocal: (graph, { x }) => floatOp(graph, 'div', 1, x),
  Rsqrt: (graph, { x }) => floatOp(graph, 'div', 1, floatOp(graph, 'sqrt', x)),
  Tan: (graph, { x }) => floatOp(graph, 'div', floatOp(graph, 'sin', x), floatOp(graph, 'cos', x)),
  Sinh(graph, { x }) {
    const difference = floatOp(
      graph,
      'sub',
      floatOp(graph, 'expm1', x),
      floatOp(graph, 'expm1', floatOp(graph, 'neg', x)),
    );
    return floatOp(graph, 'mul', difference, 0.5);
  },
  Cosh(graph, { x }) {
    const sum = floatOp(graph, 'add', floatOp(graph, 'exp', x), floatOp(graph, 'exp', floatOp(graph, 'neg', x)));
    return floatOp(graph, 'mul', sum, 0.5);
  },
  Atanh(graph, { x }) {
    const difference = floatOp(
      graph,
      'sub',
      floatOp(graph, 'log1p', x),
      floatOp(graph, 'log1p', floatOp(graph, 'neg', x)),
    );
    return floatOp(graph, 'mul', difference, 0.5);
  },
  Selu(graph, { x }) {
    const { SELU_SCALE, SELU_SCALEALPHA } = tf.backend_util;
    return floatOp(graph, 'mul', prelu(graph, floatOp(graph, 'elu', x), SELU_SCALEALPHA / SELU_SCALE), SELU_SCALE);
  },
  Relu6: (graph, { x }) => clamp(graph, x, 0, 6),
  LeakyRelu: (graph, { x }, { alpha }: { alpha: number }) => prelu(graph, x, alpha),
  Prelu: (graph, { x, alpha }) => prelu(graph, x, alpha),
  Step: (graph, { x }, { alpha }: { alpha: number }) => floatOp(graph, 'step', x, alpha),
  ClipByValue: (graph, { x }, bounds: { clipValueMin: number; clipValueMax: number }) =>
    clamp(graph, x, bounds.clipValueMin, bounds.clipValueMax),

  Add: binary('add'),
  Sub: binary('sub'),
  Multiply: (graph, { a, b }) => (a.dtype === 'bool' ? map(graph, 'mul', [a, b]) : arithmetic(graph, 'mul', a, b)),
  Mod: binary('mod'),
  Maximum: binary('maximum'),
  Minimum: binary('minimum'),
  AddN: (graph, inputs) => Object.values(inputs).reduce((sum, x) => arithmetic(graph, 'add', sum, x)),
  RealDiv: (graph, { a, b }) => floatOp(graph, 'div', a, b),
  Pow: (graph, { a, b }) => floatOp(graph, 'pow', a, b),
  FloorDiv: (graph, { a, b }) =>
    a.dtype === 'int32'
      ? map(graph, 'divInt', [a, b])
      : cast(graph, floatOp(graph, 'floor', floatOp(graph, 'div', a, b)), 'int32'),
  SquaredDifference(graph, { a, b }) {
    const difference = arithmetic(graph, 'sub', a, b);
    return arithmetic(graph, 'mul', difference, difference);
  },
  FusedBatchNorm(graph, { x, mean, variance, scale, offset }, { varianceEpsilon }: { varianceEpsilon?: number }) {
    // TF.js has reshaped x to rank 4, and the statistics of a lower rank still line up with its last axes.
    const deviation = floatOp(graph, 'sqrt', floatOp(graph, 'add', variance, varianceEpsilon ?? 0.001));
    const normal = floatOp(graph, 'div', floatOp(graph, 'sub', x, mean), deviation);
    return floatOp(graph, 'add', floatOp(graph, 'mul', normal, scale ?? 1), offset ?? 0);
  },

  Equal: (graph, { a, b }) => compare(graph, 'equal', a, b),
  NotEqual: (graph, { a, b }) => compare(graph, 'notEqual', a, b),
  Less: (graph, { a, b }) => compare(graph, 'less', a, b),
  LessEqual: (graph, { a, b }) => compare(graph, 'lessEqual', a, b),
  Greater: (graph, { a, b }) => compare(graph, 'less', b, a),
  GreaterEqual: (graph, { a, b }) => compare(graph, 'lessEqual', b, a),
  IsNan: (graph, { x }) => compare(graph, 'notEqual', x, x),
  IsInf: (graph, { x }) => compare(graph, 'equal', floatOp(graph, 'abs', x), graph.fill(Infinity)),
  IsFinite: (graph, { x }) => compare(graph, 'less', floatOp(graph, 'abs', x), graph.fill(Infinity)),
  LogicalAnd: (graph, { a, b }) => map(graph, 'mul', [a, b]),
  LogicalOr: (graph, { a, b }) => map(graph, 'maximum', [a, b]),
  LogicalNot: (graph, { x }) => map(graph, 'equal', [x, graph.fill(0)], 'bool'),
  Select(graph, { condition, t, e }) {
    const dtype = tf.upcastType(t.dtype, e.dtype) as DType;
    return map(graph, 'select', [condition, cast(graph, t, dtype), cast(graph, e, dtype)]);
  },
};
