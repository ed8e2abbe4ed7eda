// Computes a cheap result again where it is next needed, rather than keep it from the forward pass to the backward.
import type { Graph } from './graph.js';
import { MAP_KINDS } from './instructions.js';
import type { Buffer, Step } from './view.js';

/** A wait of more steps than this is longer than a transformer's layer. */
const LONG_WAIT = 100;

const CHEAP_MAPS = [MAP_KINDS.indexOf('swiglu'), MAP_KINDS.indexOf('gelu')];

/** These steps' gradients read their inputs, which are therefore kept in any case. */
const isCheap = ({ op, kind }: Step) => op === 'norm' || (op === 'map' && CHEAP_MAPS.includes(kind));

export function recompute(graph: Graph, steps: readonly Step[]): readonly Step[] {
  if (!steps.some(isCheap)) return steps;
  const lastRead = new Map<Buffer, number>();
  steps.forEach(({ inputs }, i) => {
    for (const { buffer } of inputs) lastRead.set(buffer, i);
  });
  const isKept = (buffer: Buffer, until: number) =>
    buffer.writers.length === 0 || (lastRead.get(buffer) as number) >= until;

  /** For each cheap result: its step, the buffer that holds it now, and when that was last used. */
  const cheap = new Map<Buffer, { step: Step; holder: Buffer; used: number }>();
  const result: Step[] = [];
  steps.forEach((original, i) => {
    const inputs = original.inputs.map((input) => {
      const known = cheap.get(input.buffer);
      if (!known) return input;
      if (i - known.used > LONG_WAIT && known.step.inputs.every(({ buffer }) => isKept(buffer, i))) {
        known.holder = graph.buffer(input.buffer.size);
        result.push({ ...known.step, outputs: [{ buffer: known.holder, offset: 0 }] });
      }
      known.used = i;
      return { buffer: known.holder, offset: input.offset };
    });
    const step = { ...original, inputs };
    result.push(step);
    if (isCheap(step)) cheap.set(step.outputs[0].buffer, { step, holder: step.outputs[0].buffer, used: i });
  });
  return result;
}
