// TF.js's element-wise kernels. Integers and booleans are floats here.
import { type MapKind, map, type Node } from '../node.js';
import type { Rule, Rules } from './rule.js';

// biome-ignore format: a list
const UNARY = [
  'Neg', 'Abs', 'Sign', 'Round', 'Floor', 'Ceil', 'Sqrt', 'Reciprocal', 'Exp', 'Log', 'Sin', 'Cos', 'Tan', 'Sinh',
  'Cosh', 'Tanh', 'Atanh', 'Erf', 'Relu', 'Elu', 'Selu', 'Sigmoid', 'Softplus',
] as const;

const unary =
  (kind: MapKind): Rule =>
  ({ x }) =>
    map(kind, x);

const binary =
  (kind: MapKind): Rule =>
  ({ a, b }) =>
    map(kind, a, b);

const square = (x: Node): Node => map('Mul', x, x);
const notEqual = (a: Node, b: Node | number): Node => map('Not', map('Equal', a, b));
const clamp = (x: Node, low: number, high: number): Node => map('Min', map('Max', x, low), high);
const prelu = (x: Node, alpha: Node | number): Node => map('Where', map('Less', x, 0), map('Mul', x, alpha), x);

export interface FusedAttrs {
  activation?: 'linear' | 'relu' | 'elu' | 'sigmoid' | 'relu6' | 'prelu' | 'leakyrelu';
  leakyreluAlpha: number;
}

/** Applies the bias and the activation of a fused kernel to its product. */
export function biasAndActivate(
  product: Node,
  bias: Node | undefined,
  slopes: Node | undefined,
  attrs: FusedAttrs,
): Node {
  const { activation = 'linear', leakyreluAlpha } = attrs;
  const x = bias ? map('Add', product, bias) : product;
  if (activation === 'linear') return x;
  if (activation === 'relu6') return clamp(x, 0, 6);
  if (activation === 'prelu') return prelu(x, slopes as Node);
  if (activation === 'leakyrelu') return prelu(x, leakyreluAlpha);
  return map(({ relu: 'Relu', elu: 'Elu', sigmoid: 'Sigmoid' } as const)[activation], x);
}

export const arithmeticRules: Rules = {
  ...Object.fromEntries(UNARY.map((kind) => [kind, unary(kind)])),
  Cast({ x }, { dtype }: { dtype: string }) {
    if (dtype === 'float32') return x;
    return dtype === 'int32' ? map('Trunc', x) : notEqual(x, 0);
  },
  Square: ({ x }) => square(x),
  Rsqrt: ({ x }) => map('Reciprocal', map('Sqrt', x)),
  Expm1: ({ x }) => map('Sub', map('Exp', x), 1),
  Log1p: ({ x }) => map('Log', map('Add', x, 1)),
  Relu6: ({ x }) => clamp(x, 0, 6),
  LeakyRelu: ({ x }, { alpha }: { alpha: number }) => prelu(x, alpha),
  Prelu: ({ x, alpha }) => prelu(x, alpha),
  Step: ({ x }, { alpha }: { alpha: number }) => map('Where', map('Less', 0, x), 1, alpha),
  ClipByValue: ({ x }, bounds: { clipValueMin: number; clipValueMax: number }) =>
    clamp(x, bounds.clipValueMin, bounds.clipValueMax),

  Add: binary('Add'),
  Sub: binary('Sub'),
  Multiply: binary('Mul'),
  RealDiv: binary('Div'),
  Pow: binary('Pow'),
  Maximum: binary('Max'),
  Minimum: binary('Min'),
  AddN: (inputs) => Object.values(inputs).reduce((total, x) => map('Add', total, x)),
  FloorDiv: ({ a, b }) => map('Floor', map('Div', a, b)),
  Mod({ a, b }) {
    // TF.js's remainder has the sign of the divisor.
    const rest = map('Mod', a, b);
    return map('Where', map('Less', map('Mul', rest, map('Sign', b)), 0), map('Add', rest, b), rest);
  },
  SquaredDifference: ({ a, b }) => square(map('Sub', a, b)),
  FusedBatchNorm({ x, mean, variance, scale, offset }, { varianceEpsilon }: { varianceEpsilon?: number }) {
    const normal = map('Div', map('Sub', x, mean), map('Sqrt', map('Add', variance, varianceEpsilon ?? 0.001)));
    return map('Add', map('Mul', normal, scale ?? 1), offset ?? 0);
  },

  Equal: binary('Equal'),
  NotEqual: ({ a, b }) => notEqual(a, b),
  Less: binary('Less'),
  LessEqual: binary('LessOrEqual'),
  Greater: ({ a, b }) => map('Less', b, a),
  GreaterEqual: ({ a, b }) => map('LessOrEqual', b, a),
  IsNan: ({ x }) => notEqual(x, x),
  IsInf: ({ x }) => map('Equal', map('Abs', x), Infinity),
  IsFinite: ({ x }) => map('Less', map('Abs', x), Infinity),
  LogicalAnd: binary('And'),
  LogicalOr: binary('Or'),
  LogicalNot: unary('Not'),
  Select: ({ condition, t, e }) => map('Where', condition, t, e),
};
