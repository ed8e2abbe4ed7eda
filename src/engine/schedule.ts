// Chooses which steps run: drops those that no result needs, and fuses biases, relus and relu gradients into the
// products before them.
import { PRODUCT_KINDS } from './instructions.js';
import { type GraphBuffer, productColumns, type Step } from './view.js';

function prune(steps: readonly Step[], results: readonly GraphBuffer[]): Step[] {
  const needed = new Set(results);
  const kept: Step[] = [];
  for (let i = steps.length - 1; i >= 0; i--) {
    const { withoutLastOutput: cheaper, outputs } = steps[i];
    const step = cheaper && !needed.has(outputs[outputs.length - 1].buffer) ? cheaper : steps[i];
    if (!step.outputs.some(({ buffer }) => needed.has(buffer))) continue;
    for (const { buffer } of step.inputs) needed.add(buffer);
    kept.push(step);
  }
  return kept.reverse();
}

/** One step that computes a product and the step after it, if the kernels have one. */
function withEpilogue(product: Step, { epilogue, outputs }: Step): Step | undefined {
  if (!epilogue || product.kind !== PRODUCT_KINDS.indexOf('linear')) return undefined;
  const { kind, operand } = epilogue;
  if (operand && product.inputs.length > 2) return undefined;
  if (kind === 'reluGrad' && product.op !== 'product') return undefined;
  const inputs = operand ? [...product.inputs, operand] : product.inputs;
  return { ...product, outputs, inputs, kind: PRODUCT_KINDS.indexOf(kind === 'add' ? 'linear' : kind) };
}

/** Fuses into each product the epilogues that follow it, if nothing else reads the values in between. */
function fuse(steps: readonly Step[]): Step[] {
  const readers = new Map<GraphBuffer, number>();
  for (const step of steps) for (const { buffer } of step.inputs) readers.set(buffer, (readers.get(buffer) ?? 0) + 1);
  const products = new Map<GraphBuffer, Step>();
  return steps.map((original) => {
    const { epilogue, outputs } = original;
    const product = epilogue && readers.get(epilogue.product) === 1 ? products.get(epilogue.product) : undefined;
    const step = (product && withEpilogue(product, original)) ?? original;
    if (productColumns(step)) products.set(outputs[0].buffer, step);
    return step;
  });
}

export function schedule(steps: readonly Step[], results: readonly GraphBuffer[]): Step[] {
  return prune(fuse(prune(steps, results)), results);
}
