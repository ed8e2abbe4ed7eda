// Recomputes a cheap result where it is next needed, to save keeping it from the forward pass to the backward pass.
import type { Graph } from './graph.js';
import { MAP_KINDS } from './instructions.js';
import type { GraphBuffer, Step } from './view.js';

/** A result that is unused for more steps than this, which is more than a transformer layer takes, is recomputed. */
const MAX_IDLE_STEPS = 100;

const CHEAP_MAPS = [MAP_KINDS.indexOf('swiglu'), MAP_KINDS.indexOf('gelu')];

/**
 * Whether a step is worth recomputing. The gradients of these steps read their inputs, which are therefore kept anyway.
 */
const isCheap = ({ op, kind }: Step) => op === 'norm' || (op === 'map' && CHEAP_MAPS.includes(kind));

export function recompute(graph: Graph, steps: readonly Step[]): readonly Step[] {
  if (!steps.some(isCheap)) return steps;
  const lastRead = new Map<GraphBuffer, number>();
  steps.forEach(({ inputs }, i) => {
    for (const { buffer } of inputs) lastRead.set(buffer, i);
  });
  const isKept = (buffer: GraphBuffer, until: number) =>
    buffer.writers.length === 0 || (lastRead.get(buffer) as number) >= until;

  /** For each cheap result: its step, the buffer that holds it now, and the index of the last step that used it. */
  const cheap = new Map<GraphBuffer, { step: Step; current: GraphBuffer; lastUse: number }>();
  const result: Step[] = [];
  steps.forEach((original, i) => {
    const inputs = original.inputs.map((input) => {
      const entry = cheap.get(input.buffer);
      if (!entry) return input;
      if (i - entry.lastUse > MAX_IDLE_STEPS && entry.step.inputs.every(({ buffer }) => isKept(buffer, i))) {
        entry.current = graph.buffer(input.buffer.size);
        result.push({ ...entry.step, outputs: [{ buffer: entry.current, offset: 0 }] });
      }
      entry.lastUse = i;
      return { buffer: entry.current, offset: input.offset };
    });
    const step = { ...original, inputs };
    result.push(step);
    if (isCheap(step)) cheap.set(step.outputs[0].buffer, { step, current: step.outputs[0].buffer, lastUse: i });
  });
  return result;
}
