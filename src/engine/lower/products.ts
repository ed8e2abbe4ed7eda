// TF.js's matrix products.
import { lengthOf } from '../../core/arrays.js';
import { broadcastShapes, map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { broadcast, permute, tryReshape, type View } from '../view.js';
import { activate } from './arithmetic.js';
import { type Rules, requireType } from './rule.js';

interface Attrs {
  transposeA?: boolean;
  transposeB?: boolean;
}

function transposed(x: View): View {
  const axes = x.shape.map((_, axis) => axis);
  return permute(x, [...axes.slice(0, -2), axes.length - 1, axes.length - 2]);
}

function matMul(graph: Graph, left: View, right: View, { transposeA, transposeB }: Attrs): View {
  if (left.shape.length < 2 || right.shape.length < 2) {
    throw new Error(`matMul needs matrices, but the shapes are [${left.shape}] and [${right.shape}].`);
  }
  let a = requireType(transposeA ? transposed(left) : left);
  let b = requireType(transposeB ? transposed(right) : right);
  const [m, k] = a.shape.slice(-2);
  const [depth, n] = b.shape.slice(-2);
  if (k !== depth) {
    throw new Error(
      `Error in matMul: inner shapes (${k}) and (${depth}) of [${left.shape}] and [${right.shape}] must match.`,
    );
  }
  const outer = broadcastShapes(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const shape = [...outer, m, n];
  const batch = lengthOf(outer);
  if (k === 0 || lengthOf(shape) === 0) return graph.fill(0, shape);
  a = graph.reshape(broadcast(a, [...outer, m, k]), [batch, m, k]);
  b = graph.reshape(broadcast(b, [...outer, k, n]), [batch, k, n]);
  // When the whole batch is multiplied by one matrix, its rows are stacked into one product.
  if (b.strides[0] === 0) a = tryReshape(a, [1, batch * m, k]) ?? a;
  const params = [a.shape[0], a.shape[1], n, k, ...a.strides, ...b.strides];
  return graph.compute({ op: 'product', kind: 0, inputs: [a, b], params }, shape, 'float32');
}

export const productRules: Rules = {
  BatchMatMul: (graph, { a, b }, attrs: Attrs) => matMul(graph, a, b, attrs),
  _FusedMatMul(graph, inputs, attrs: Attrs & { activation?: string; leakyreluAlpha: number }) {
    const product = matMul(graph, inputs.a, inputs.b, attrs);
    const sum = inputs.bias ? map(graph, 'add', [product, requireType(inputs.bias)]) : product;
    const alpha = attrs.activation === 'prelu' ? inputs.preluActivationWeights : attrs.leakyreluAlpha;
    return activate(graph, attrs.activation ?? 'linear', sum, alpha);
  },
};
