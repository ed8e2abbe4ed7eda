import type { MatrixForm } from './frozen.js';
import { ARENA_SLOT, CONSTANTS_SLOT, OPS, type Plan } from './instructions.js';
import { kernels } from './kernels.js';
import type { BufferRef, GraphBuffer, Step } from './view.js';

/** A buffer that is bound to an array with elements of `width` bytes. */
export interface Slot {
  readonly buffer: GraphBuffer;
  readonly width: 1 | 4;
  /** Set if the array is a frozen matrix's. */
  readonly form?: MatrixForm;
}

/** Where each buffer lies in memory. The arena is the scratch memory that holds intermediate results. */
export interface Layout {
  /** The size of the arena, in elements. */
  readonly size: number;
  /** Each computed buffer's offset: in the bound buffer `within`, or without that in the arena. */
  readonly places: ReadonlyMap<GraphBuffer, { readonly within?: GraphBuffer; readonly offset: number }>;
}

/** Writes steps in the format of native/plan.h, and has the kernels check every offset. */
export function encode(steps: readonly Step[], slots: readonly Slot[], layout: Layout): Plan {
  const slotOf = new Map(slots.map(({ buffer }, i) => [buffer, CONSTANTS_SLOT + 1 + i]));
  const constantOffsets = new Map<Int32Array, number>();
  let constantsSize = 0;
  const words = [0, slots.length + 2, layout.size, 4, 0, 4];
  for (const { buffer, width } of slots) words.push(buffer.size, width);

  function writeReference({ buffer, offset }: BufferRef): void {
    if (buffer.constant) {
      let start = constantOffsets.get(buffer.constant);
      if (start === undefined) {
        start = constantsSize;
        constantOffsets.set(buffer.constant, start);
        constantsSize += buffer.size;
      }
      words.push(CONSTANTS_SLOT, start + offset);
      return;
    }
    const place = layout.places.get(buffer) ?? { within: buffer, offset: 0 };
    words.push(place.within ? (slotOf.get(place.within) ?? -1) : ARENA_SLOT, place.offset + offset);
  }

  for (const { op, kind, outputs, inputs, params } of steps) {
    words.push(OPS.indexOf(op), kind, outputs.length + inputs.length, params.length);
    outputs.forEach(writeReference);
    inputs.forEach(writeReference);
    words.push(...params);
  }
  words[0] = words.length;
  words[2 + 2 * CONSTANTS_SLOT] = constantsSize;

  const code = new Int32Array(words);
  const fault = kernels().check(code);
  if (fault) throw new Error(`This is a bug in Finch: a plan failed its bounds check at word ${fault - 1}.`);
  const constants = new Int32Array(constantsSize);
  for (const [bits, start] of constantOffsets) constants.set(bits, start);
  return { code, constants };
}
