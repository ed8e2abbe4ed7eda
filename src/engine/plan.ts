// Turns a finished trace into the steps that must run, in their order. A target then makes its own plan of those.
import { lengthOf } from '../core/arrays.js';
import type { Slot } from './encode.js';
import { copyStep, type Graph } from './graph.js';
import type { Access } from './instructions.js';
import { recompute, recomputeLayers } from './recompute.js';
import { schedule } from './schedule.js';
import { coversBuffer, denseView, type GraphBuffer, type Step, type View } from './view.js';

export interface Schedule {
  readonly graph: Graph;
  readonly steps: readonly Step[];
  /** The operands to bind, in the order of their slots. */
  readonly used: readonly string[];
  /** The slots of the used operands, and then those of the outputs. */
  readonly slots: readonly Slot[];
  readonly access: readonly Access[];
  /** Maps the buffer of a state's new value to its old one's. */
  readonly replaced: ReadonlyMap<GraphBuffer, GraphBuffer>;
}

function copyOf(graph: Graph, x: View): View {
  const copy = denseView(graph.buffer(lengthOf(x.shape)), x.shape, x.dtype);
  if (copy.buffer.size > 0) graph.push(copyStep(copy, x));
  return copy;
}

function outputSlot(graph: Graph, x: View): Slot {
  if (x.dtype !== 'bool') return { buffer: copyOf(graph, x).buffer, width: 4 };
  const buffer = graph.buffer(lengthOf(x.shape));
  const outputs = [{ buffer, offset: 0 }];
  if (buffer.size > 0) graph.push({ op: 'toBytes', kind: 0, outputs, inputs: [graph.dense(x)], params: [buffer.size] });
  return { buffer, width: 1 };
}

/** `updates` holds the new values of states, by name. `keptBytes` bounds what layers keep for a backward pass. */
export function makeSchedule(
  graph: Graph,
  operands: ReadonlyMap<string, Slot>,
  updates: ReadonlyMap<string, View>,
  outputs: readonly View[],
  keptBytes: number,
): Schedule {
  const outputSlots = outputs.map((x) => outputSlot(graph, x));

  // States are written last. A new value that is a view of a changing state is copied first, before that state changes.
  const stateOf = (name: string) => (operands.get(name) as Slot).buffer;
  const changes = [...updates].filter(([name, x]) => x.buffer !== stateOf(name) || !coversBuffer(x));
  const changing = new Set(changes.map(([name]) => stateOf(name)));
  const values = changes.map(([, x]) => (changing.has(x.buffer) ? copyOf(graph, x) : x));
  const replaced = new Map<GraphBuffer, GraphBuffer>(
    values.map((x, i) => [copyOf(graph, x).buffer, stateOf(changes[i][0])]),
  );

  const outputBuffers = outputSlots.map((slot) => slot.buffer);
  const needed = schedule(graph.steps, [...outputBuffers, ...replaced.keys()]);
  const steps = recompute(graph, recomputeLayers(graph, needed, keptBytes / 4));
  const read = new Set<GraphBuffer>();
  const inPlace = new Set<GraphBuffer>();
  for (const { inputs, streamedInputs } of steps) {
    inputs.forEach(({ buffer }, i) => {
      read.add(buffer);
      if (!streamedInputs?.includes(i)) inPlace.add(buffer);
    });
  }
  const accessTo = (operand: GraphBuffer) =>
    changing.has(operand) ? 'update' : inPlace.has(operand) ? 'read' : 'stream';
  const used = [...operands].filter(([, { buffer }]) => read.has(buffer) || changing.has(buffer));
  const slots = [...used.map(([, slot]) => slot), ...outputSlots];

  return {
    graph,
    steps,
    slots,
    replaced,
    used: used.map(([name]) => name),
    access: slots.map(({ buffer }, i) => (i >= used.length ? 'write' : accessTo(buffer))),
  };
}
