import { lengthOf } from '../../core/arrays.js';
import type { KernelTrace, Recorded } from '../../engine/index.js';
import { constant, type Node, reshape, unsupported } from '../node.js';
import { arithmeticRules } from './arithmetic.js';
import { movementRules } from './movement.js';
import { productRules } from './products.js';
import { reductionRules } from './reductions.js';
import type { Rules } from './rule.js';

/** Every kernel that can be exported, by its name in TF.js. */
const rules: Rules = { ...arithmeticRules, ...movementRules, ...reductionRules, ...productRules };

function constantOf({ values = new Float32Array(0), shape }: Recorded): Node {
  const inexact = values instanceof Int32Array && values.find((value) => Math.fround(value) !== value);
  return inexact
    ? unsupported(`the integer ${inexact}, which is too large for float32`, shape)
    : constant(values, shape);
}

/** Translates a trace into nodes, and returns a function that gives the node for each of the trace's tensors. */
export function lower(
  { operands, calls }: KernelTrace,
  operandNode: (name: string, tensor: Recorded) => Node,
): (tensor: Recorded) => Node {
  const nodes = new Map([...operands].map(([name, tensor]) => [tensor, operandNode(name, tensor)]));
  const nodeOf = (tensor: Recorded): Node =>
    tensor.values || lengthOf(tensor.shape) === 0 ? constantOf(tensor) : (nodes.get(tensor) as Node);
  for (const { name, inputs, attrs, outputs } of calls) {
    const given = Object.fromEntries(Object.entries(inputs).map(([key, tensor]) => [key, nodeOf(tensor)]));
    const results = Object.hasOwn(rules, name)
      ? [rules[name](given, attrs as never, outputs)].flat()
      : outputs.map(({ shape }) => unsupported(`the kernel ${name}`, shape));
    for (const [i, tensor] of outputs.entries()) nodes.set(tensor, reshape(results[i], tensor.shape));
  }
  return nodeOf;
}
