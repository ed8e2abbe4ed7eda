// Recomputes results where they are next needed, to save keeping them from the forward pass to the backward pass.
import type { Graph } from './graph.js';
import { MAP_KINDS } from './instructions.js';
import type { BufferRef, GraphBuffer, Layer, Step } from './view.js';

/** A result that is unused for more steps than this, which is more than a transformer layer takes, is recomputed. */
const MAX_IDLE_STEPS = 100;

const CHEAP_MAPS = [MAP_KINDS.indexOf('swiglu'), MAP_KINDS.indexOf('gelu')];

/**
 * Whether a step is worth recomputing. The gradients of these steps read their inputs, which are therefore kept anyway.
 */
const isCheap = ({ op, kind }: Step) => op === 'norm' || (op === 'map' && CHEAP_MAPS.includes(kind));

/** The layer that made a buffer, if the buffer is not its result and a step from outside it reads the buffer. */
function layerLeftBy({ buffer }: BufferRef, reader: Step): Layer | undefined {
  const { layer } = buffer;
  return layer && layer.result !== buffer && layer !== reader.outputs[0].buffer.layer ? layer : undefined;
}

/** The first layers, as many as must be dropped for the rest and all the layers' results to fit in `limit` elements. */
function layersToDrop(steps: readonly Step[], writers: Writers, limit: number): Set<Layer> {
  const kept = new Map<Layer, Set<GraphBuffer>>();
  for (const { layer } of writers.keys()) if (layer) kept.set(layer, new Set());
  for (const step of steps) {
    for (const input of step.inputs) {
      const layer = layerLeftBy(input, step);
      if (layer && !writers.get(input.buffer)?.some(isCheap)) kept.get(layer)?.add(input.buffer);
    }
  }
  const sizeOf = (buffers: Iterable<GraphBuffer>): number => [...buffers].reduce((total, { size }) => total + size, 0);
  let total = [...kept].reduce((sum, [{ result }, buffers]) => sum + result.size + sizeOf(buffers), 0);
  const dropped = new Set<Layer>();
  for (const [layer, buffers] of kept) {
    if (total <= limit) break;
    dropped.add(layer);
    total -= sizeOf(buffers);
  }
  return dropped;
}

type Writers = Map<GraphBuffer, Step[]>;

/** Has the backward pass compute whole layers again, so that what they keep for it takes at most `limit` elements. */
export function recomputeLayers(graph: Graph, steps: readonly Step[], limit: number): readonly Step[] {
  const writers: Writers = new Map();
  for (const step of steps)
    for (const { buffer } of step.outputs)
      if (buffer.layer) writers.set(buffer, [...(writers.get(buffer) ?? []), step]);
  if (writers.size === 0) return steps;
  const dropped = layersToDrop(steps, writers, limit);
  const copies = new Map<GraphBuffer, GraphBuffer>();
  const result: Step[] = [];

  function copyOf({ buffer, offset }: BufferRef): BufferRef {
    if (!buffer.layer || !dropped.has(buffer.layer) || buffer.layer.result === buffer) return { buffer, offset };
    for (const step of copies.has(buffer) ? [] : (writers.get(buffer) as Step[])) {
      const inputs = step.inputs.map(copyOf);
      const outputs = step.outputs.map((output) => {
        const copy = copies.get(output.buffer) ?? graph.buffer(output.buffer.size);
        copies.set(output.buffer, copy);
        return { buffer: copy, offset: output.offset };
      });
      result.push({ ...step, inputs, outputs });
      for (const output of outputs) output.buffer.writers.push(step);
    }
    return { buffer: copies.get(buffer) as GraphBuffer, offset };
  }

  for (const step of steps) {
    const inputs = step.inputs.map((input) => (layerLeftBy(input, step) ? copyOf(input) : input));
    result.push({ ...step, inputs });
  }
  return result;
}

/** Has the backward pass compute the cheap steps again, in every layer. */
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
