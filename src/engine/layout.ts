// Gives each buffer a place. A buffer that would only be copied whole is computed where the copy would put it:
// in a concatenation, an output or a state. The rest share the arena, each for as long as it is needed.
import type { Layout } from './encode.js';
import type { Buffer, Reference, Step } from './view.js';

/** Elements in a cache line. */
const ALIGNMENT = 16;

type Homes = Map<Buffer, Reference>;

function resolve(homes: Homes, buffer: Buffer, offset = 0): Reference {
  const home = homes.get(buffer);
  return home ? resolve(homes, home.buffer, home.offset + offset) : { buffer, offset };
}

/** Whether `source` can be computed over `state` with every read of the state still seeing the old value. */
function canOverwrite(steps: readonly Step[], homes: Homes, source: Buffer, state: Buffer): boolean {
  const first = steps.findIndex((step) => step.outputs.some(({ buffer }) => resolve(homes, buffer).buffer === source));
  for (let i = first; i < steps.length; i++) {
    const { inputs, outputs, pointwise } = steps[i];
    const inStep = i === first && outputs.some(({ buffer }) => buffer === source);
    // A pointwise read of as many elements as the state has can only be of all of it, in order.
    if (inputs.some(({ buffer }, j) => buffer === state && !(inStep && pointwise?.[j]))) return false;
  }
  return true;
}

/** `replaced` maps the buffer of a state's new value to that of its old one. */
function elideCopies(steps: readonly Step[], bound: ReadonlySet<Buffer>, replaced: ReadonlyMap<Buffer, Buffer>) {
  const homes: Homes = new Map();
  const elided = new Set<Step>();
  const copies = steps.filter(({ op, params, inputs }) => {
    const { buffer } = inputs[0];
    const whole = op === 'copy' && params[0] === 1 && params[1] === buffer.size && params[2] === 1 && params[3] === 1;
    return whole && !buffer.constant && !bound.has(buffer);
  });
  // States come before outputs, since they are the larger as a rule.
  const rank = ({ outputs: [{ buffer }] }: Step) => (replaced.has(buffer) ? 1 : bound.has(buffer) ? 2 : 0);
  for (const copy of copies.sort((a, b) => rank(a) - rank(b))) {
    const source = copy.inputs[0].buffer;
    const state = replaced.get(copy.outputs[0].buffer);
    if (homes.has(source) || (state && !canOverwrite(steps, homes, source, state))) continue;
    homes.set(source, copy.outputs[0]);
    elided.add(copy);
  }
  for (const [next, state] of replaced) homes.set(next, { buffer: state, offset: 0 });
  return { homes, steps: steps.filter((step) => !elided.has(step)) };
}

interface Block {
  start: number;
  end: number;
  /** The last step that touches it. */
  until: number;
}

/** First fit, in the order of the steps. Returns each buffer's offset. */
function allocate(steps: readonly Step[], homes: Homes, bound: ReadonlySet<Buffer>) {
  const rootOf = ({ buffer }: Reference) => (homes.has(buffer) ? resolve(homes, buffer).buffer : buffer);
  const lastUse = new Map<Buffer, number>();
  steps.forEach((step, i) => {
    for (const reference of step.inputs) lastUse.set(rootOf(reference), i);
    for (const reference of step.outputs) lastUse.set(rootOf(reference), i);
  });

  const blocks = new Map<Buffer, Block>();
  /** Sorted by start. */
  let live: Block[] = [];
  let size = 0;
  steps.forEach(({ inputs, outputs, pointwise }, i) => {
    live = live.filter((block) => block.until >= i);
    for (const output of outputs) {
      const root = rootOf(output);
      if (bound.has(root) || blocks.has(root)) continue;
      const until = lastUse.get(root) as number;
      // Writing over an input that ends here keeps the working set in the cache.
      const spent =
        outputs.length === 1 &&
        root === output.buffer &&
        inputs.find(
          ({ buffer }) =>
            buffer.size === root.size &&
            blocks.get(buffer)?.until === i &&
            inputs.every((other, j) => rootOf(other) !== buffer || pointwise?.[j]),
        );
      let block = spent ? blocks.get(spent.buffer) : undefined;
      if (block) {
        block.until = until;
      } else {
        const length = Math.ceil(root.size / ALIGNMENT) * ALIGNMENT;
        let start = 0;
        let at = 0;
        while (at < live.length && live[at].start - start < length) start = live[at++].end;
        block = { start, end: start + length, until };
        live.splice(at, 0, block);
        size = Math.max(size, block.end);
      }
      blocks.set(root, block);
    }
  });
  return { blocks, size };
}

export function layOut(
  scheduled: readonly Step[],
  bound: ReadonlySet<Buffer>,
  replaced: ReadonlyMap<Buffer, Buffer>,
): { steps: Step[]; layout: Layout } {
  const { homes, steps } = elideCopies(scheduled, bound, replaced);
  const { blocks, size } = allocate(steps, homes, bound);
  const places = new Map<Buffer, { within?: Buffer; offset: number }>();
  for (const buffer of [...blocks.keys(), ...homes.keys()]) {
    const root = resolve(homes, buffer);
    const block = blocks.get(root.buffer);
    places.set(buffer, block ? { offset: block.start + root.offset } : { within: root.buffer, offset: root.offset });
  }
  return { steps, layout: { size, places } };
}
