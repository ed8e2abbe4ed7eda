// Fuses chains of element-wise steps, so that what lies between their links never reaches memory. One kernel interprets
// any chain, so a new network compiles nothing.
import type { BufferRef, GraphBuffer, Step } from '../view.js';
import { type CudaStep, launchOf } from './commands.js';
import { CONSTANTS } from './kernels.js';

const { CHAIN_ELEMENTS, CHAIN_PREVIOUS, MAX_PARAMS, MAX_REFS } = CONSTANTS;
const MAX_INPUTS = MAX_REFS - 1;
const MAX_LINKS = Math.floor((MAX_PARAMS - 2 - 3 * MAX_INPUTS) / 4);
/** A chain runs where its last link stood, so its inputs live until then. This bounds how much longer that is. */
const MAX_DISTANCE = 32;

interface Input {
  ref: BufferRef;
  /** Columns, row stride and column stride, as the kernel takes them. */
  form: readonly number[];
}

interface Chain {
  last: Step;
  start: number;
  links: { kind: number; operands: number[] }[];
  inputs: Input[];
}

const isMap = (step: Step): boolean => step.op === 'map' && !('command' in step);
const isPointwise = ({ form }: Input): boolean => form[0] === 0 && form[2] === 1;

function inputsOf({ inputs, params: [rows, columns, ...strides] }: Step): Input[] {
  return inputs.map((ref, i) => {
    const [rowStride, columnStride] = strides.slice(2 * i);
    const isFlat = rows === 1 || rowStride === columns * columnStride;
    return { ref, form: isFlat ? [0, 0, columnStride] : [columns, rowStride, columnStride] };
  });
}

/** The chain with one more link, which takes the chain's result wherever it read `previous`. */
function extend(chain: Omit<Chain, 'last'>, step: Step, previous?: GraphBuffer): Chain {
  const inputs = [...chain.inputs];
  const operands = inputsOf(step).map((input) =>
    input.ref.buffer === previous ? CHAIN_PREVIOUS : inputs.push(input) - 1,
  );
  while (operands.length < 3) operands.push(CHAIN_PREVIOUS);
  return { last: step, start: chain.start, links: [...chain.links, { kind: step.kind, operands }], inputs };
}

function stepOf({ last, links, inputs }: Chain): CudaStep {
  const elements = last.params[0] * last.params[1];
  const params = [
    ...[elements, links.length],
    ...links.flatMap(({ kind, operands }) => [kind, ...operands]),
    ...inputs.flatMap(({ form }) => form),
  ];
  const read = inputs.map(({ ref }) => ref);
  const command = launchOf('chain', { threads: elements / CHAIN_ELEMENTS }, params);
  return { ...last, inputs: read, pointwise: inputs.map(isPointwise), command, refs: [...last.outputs, ...read] };
}

/** A result joins the chain of its reader if that is its only one, and reads all of it in order. */
export function fuseChains(steps: readonly (CudaStep | Step)[]): CudaStep[] {
  const reads = new Map<GraphBuffer, number>();
  for (const { inputs } of steps) for (const { buffer } of inputs) reads.set(buffer, (reads.get(buffer) ?? 0) + 1);
  const chains = new Map<GraphBuffer, Chain>();
  for (const [index, step] of steps.entries()) {
    if (!isMap(step)) continue;
    const inputs = inputsOf(step);
    const candidates = inputs.flatMap(({ ref: { buffer } }) => {
      const chain = chains.get(buffer);
      const own = inputs.filter(({ ref }) => ref.buffer === buffer);
      const canJoin =
        chain &&
        index - chain.start <= MAX_DISTANCE &&
        buffer.size === step.outputs[0].buffer.size &&
        own.length === reads.get(buffer) &&
        own.every(isPointwise);
      const longer = canJoin && extend(chain, step, buffer);
      return longer && longer.links.length <= MAX_LINKS && longer.inputs.length <= MAX_INPUTS ? { buffer, longer } : [];
    });
    const [joined] = candidates.sort((a, b) => b.longer.links.length - a.longer.links.length);
    if (joined) chains.delete(joined.buffer);
    chains.set(step.outputs[0].buffer, joined?.longer ?? extend({ start: index, links: [], inputs: [] }, step));
  }
  return steps.flatMap((step) => {
    if (!isMap(step)) return step as CudaStep;
    const chain = chains.get(step.outputs[0].buffer);
    return chain ? stepOf(chain) : [];
  });
}
