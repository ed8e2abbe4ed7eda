// TF.js's kernels that combine the elements along an axis.
import type { Axes } from '../../engine/lower/rule.js';
import { concat, filled, map, type Node, type ReduceKind, reduce, slice } from '../node.js';
import { reverse } from './movement.js';
import { axesOf, type Rule, type Rules } from './rule.js';

const reduction =
  (kind: ReduceKind): Rule =>
  ({ x }, attrs: { axis?: Axes; reductionIndices?: Axes }) =>
    axesOf(attrs.axis ?? attrs.reductionIndices, x)
      .filter((axis) => x.shape[axis] > 1)
      .reduce((rest, axis) => reduce(kind, rest, axis), x);

/** A cumulative sum or product by recursive doubling, since ONNX has no cumulative product. */
const scan =
  (kind: 'Add' | 'Mul', identity: number): Rule =>
  ({ x }, attrs: { axis: number; exclusive: boolean; reverse: boolean }) => {
    const [axis] = axesOf(attrs.axis, x);
    const length = x.shape[axis];
    const oriented = (node: Node): Node => (attrs.reverse ? reverse(node, axis) : node);
    const shifted = (node: Node, by: number): Node =>
      concat([filled(identity, x.shape.with(axis, by)), slice(node, axis, 0, length - by)], axis);
    let total = shifted(oriented(x), Number(attrs.exclusive));
    for (let distance = 1; distance < length; distance *= 2) total = map(kind, total, shifted(total, distance));
    return oriented(total);
  };

export const reductionRules: Rules = {
  Sum: reduction('Sum'),
  Mean: reduction('Mean'),
  Prod: reduction('Prod'),
  Max: reduction('Max'),
  Min: reduction('Min'),
  Any: reduction('Max'),
  All: reduction('Min'),
  ArgMax: reduction('ArgMax'),
  ArgMin: reduction('ArgMin'),
  Cumsum: scan('Add', 0),
  Cumprod: scan('Mul', 1),
  Softmax({ logits }) {
    const last = logits.shape.length - 1;
    const weights = map('Exp', map('Sub', logits, reduce('Max', logits, last)));
    return map('Div', weights, reduce('Sum', weights, last));
  },
};
