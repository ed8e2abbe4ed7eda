// Assigns memory to each buffer. A buffer that would only be copied in full is computed directly at the copy's
// destination: in a concatenation, an output or a state. The others share the arena, each for as long as it is live.
import type { Layout } from './encode.js';
import type { BufferRef, GraphBuffer, Step } from './view.js';

/** Elements in a cache line. */
const ALIGNMENT = 16;

/** Maps a buffer to the place inside another buffer where it is computed. */
type Aliases = Map<GraphBuffer, BufferRef>;

/** Follows aliases to the buffer that owns the memory. */
function resolve(aliases: Aliases, buffer: GraphBuffer, offset = 0): BufferRef {
  const alias = aliases.get(buffer);
  return alias ? resolve(aliases, alias.buffer, alias.offset + offset) : { buffer, offset };
}

/** Whether `source` can be computed over `state` with every read of the state still seeing the old value. */
function canOverwrite(steps: readonly Step[], aliases: Aliases, source: GraphBuffer, state: GraphBuffer): boolean {
  const first = steps.findIndex((step) =>
    step.outputs.some(({ buffer }) => resolve(aliases, buffer).buffer === source),
  );
  for (let i = first; i < steps.length; i++) {
    const { inputs, outputs, pointwise } = steps[i];
    const writesSource = i === first && outputs.some(({ buffer }) => buffer === source);
    // A pointwise read of as many elements as the state has must read all of the state, in order, and so is safe.
    if (inputs.some(({ buffer }, j) => buffer === state && !(writesSource && pointwise?.[j]))) return false;
  }
  return true;
}

/** Replaces copies of full buffers by aliases. `replaced` maps the buffer of a state's new value to its old one's. */
function elideCopies<S extends Step>(
  steps: readonly S[],
  bound: ReadonlySet<GraphBuffer>,
  replaced: ReadonlyMap<GraphBuffer, GraphBuffer>,
) {
  const aliases: Aliases = new Map();
  const elided = new Set<Step>();
  const copies = steps.filter(({ op, params, inputs }) => {
    const { buffer } = inputs[0];
    const isFullCopy =
      op === 'copy' && params[0] === 1 && params[1] === buffer.size && params[2] === 1 && params[3] === 1;
    return isFullCopy && !buffer.constant && !bound.has(buffer);
  });
  // A buffer can have only one alias. States get theirs before outputs, since they are usually larger.
  const priority = ({ outputs: [{ buffer }] }: Step) => (replaced.has(buffer) ? 1 : bound.has(buffer) ? 2 : 0);
  for (const copy of copies.sort((a, b) => priority(a) - priority(b))) {
    const source = copy.inputs[0].buffer;
    const state = replaced.get(copy.outputs[0].buffer);
    if (aliases.has(source) || (state && !canOverwrite(steps, aliases, source, state))) continue;
    aliases.set(source, copy.outputs[0]);
    elided.add(copy);
  }
  for (const [next, state] of replaced) aliases.set(next, { buffer: state, offset: 0 });
  return { aliases, steps: steps.filter((step) => !elided.has(step)) };
}

interface Block {
  start: number;
  end: number;
  /** The index of the last step that reads or writes the block. */
  lastStep: number;
}

/**
 * Allocates the arena by first fit, in the order of the steps. No block crosses a multiple of `bank`. Returns each
 * buffer's block, and the arena's size.
 */
function allocate(steps: readonly Step[], aliases: Aliases, bound: ReadonlySet<GraphBuffer>, bank: number) {
  const rootOf = ({ buffer }: BufferRef) => (aliases.has(buffer) ? resolve(aliases, buffer).buffer : buffer);
  const lastUse = new Map<GraphBuffer, number>();
  steps.forEach((step, i) => {
    for (const reference of step.inputs) lastUse.set(rootOf(reference), i);
    for (const reference of step.outputs) lastUse.set(rootOf(reference), i);
  });

  const blocks = new Map<GraphBuffer, Block>();
  /** The blocks in use, sorted by `start`. */
  let live: Block[] = [];
  let size = 0;
  steps.forEach(({ inputs, outputs, pointwise }, i) => {
    live = live.filter((block) => block.lastStep >= i);
    for (const output of outputs) {
      const root = rootOf(output);
      if (bound.has(root) || blocks.has(root)) continue;
      const lastStep = lastUse.get(root) as number;
      // Writing over an input that no later step reads keeps the working set in the cache.
      const reusable =
        outputs.length === 1 &&
        root === output.buffer &&
        inputs.find(
          ({ buffer }) =>
            buffer.size === root.size &&
            blocks.get(buffer)?.lastStep === i &&
            inputs.every((other, j) => rootOf(other) !== buffer || pointwise?.[j]),
        );
      let block = reusable ? blocks.get(reusable.buffer) : undefined;
      if (block) {
        block.lastStep = lastStep;
      } else {
        const length = Math.ceil(root.size / ALIGNMENT) * ALIGNMENT;
        let start = 0;
        let at = 0;
        while (at < live.length && live[at].start - start < length) {
          start = Math.max(start, live[at++].end);
          if ((start % bank) + length > bank) start += bank - (start % bank);
        }
        block = { start, end: start + length, lastStep };
        live.splice(at, 0, block);
        size = Math.max(size, block.end);
      }
      blocks.set(root, block);
    }
  });
  return { blocks, size };
}

export function layOut<S extends Step>(
  scheduled: readonly S[],
  bound: ReadonlySet<GraphBuffer>,
  replaced: ReadonlyMap<GraphBuffer, GraphBuffer>,
  bank = Infinity,
): { steps: S[]; layout: Layout } {
  const { aliases, steps } = elideCopies(scheduled, bound, replaced);
  const { blocks, size } = allocate(steps, aliases, bound, bank);
  const places = new Map<GraphBuffer, { within?: GraphBuffer; offset: number }>();
  for (const buffer of [...blocks.keys(), ...aliases.keys()]) {
    const root = resolve(aliases, buffer);
    const block = blocks.get(root.buffer);
    places.set(buffer, block ? { offset: block.start + root.offset } : { within: root.buffer, offset: root.offset });
  }
  return { steps, layout: { size, places } };
}
