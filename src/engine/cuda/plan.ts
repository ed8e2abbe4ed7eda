// A plan for CUDA: launches whose references are offsets into blocks of memory. It is made without a card.
import type { MatrixForm } from '../frozen.js';
import type { Access } from '../instructions.js';
import { layOut } from '../layout.js';
import type { Schedule } from '../plan.js';
import type { BufferRef, GraphBuffer } from '../view.js';
import { Commands, type CudaStep } from './commands.js';
import type { Command } from './driver.js';
import { fuseChains } from './fuse.js';
import { LOWERINGS } from './lower.js';

/** Layers keep at most this share of a card's memory for a backward pass. */
const KEPT_SHARE = 1 / 6;

export function keptBytesOn(memoryBytes: number): number {
  return KEPT_SHARE * memoryBytes;
}

export interface PlanOptions {
  /** Whether products with bfloat16 matrices are as exact as float32 ones, at three times the cost. */
  isExact: boolean;
  /** Whether every buffer has an allocation of its own, so that a memory checker sees each overrun. */
  isIsolated: boolean;
}

export interface CudaPlan {
  /** Each reference is a block and a byte offset. The blocks are the slots, then the constants, then the scratch. */
  readonly launches: readonly { command: Command; refs: readonly (readonly [block: number, offset: number])[] }[];
  readonly slots: readonly { bytes: number; access: Access; form: MatrixForm | undefined }[];
  readonly constants: Int32Array;
  /** The bytes of each block of scratch: the arena or, where buffers are isolated, each of those. */
  readonly scratch: readonly number[];
}

export function planOnCuda(schedule: Schedule, { isExact, isIsolated }: PlanOptions): CudaPlan {
  const { graph, slots, access, replaced } = schedule;
  const commands = new Commands(graph, isExact);
  for (const step of schedule.steps) LOWERINGS[step.op](commands, step);
  const blockOf = new Map(slots.map(({ buffer }, slot) => [buffer, slot]));
  const fused = fuseChains(commands.steps);
  const { steps, layout } = isIsolated ? unplaced(fused, replaced) : layOut(fused, new Set(blockOf.keys()), replaced);

  const scratch = [4 * layout.size];
  const starts = new Map<Int32Array, number>();
  let constantsSize = 0;
  function locate({ buffer, offset }: BufferRef): [number, number] {
    if (buffer.constant) {
      const start = starts.get(buffer.constant) ?? constantsSize;
      if (start === constantsSize) constantsSize += buffer.size;
      starts.set(buffer.constant, start);
      return [slots.length, 4 * (start + offset)];
    }
    const { within, offset: start } = layout.places.get(buffer) ?? { within: buffer, offset: 0 };
    if (!within) return [slots.length + 1, 4 * (start + offset)];
    const block = blockOf.get(within) ?? slots.length + scratch.push(4 * within.size);
    blockOf.set(within, block);
    return [block, (slots[block]?.width ?? 4) * (start + offset)];
  }

  const launches = steps.map(({ command, refs }) => ({ command, refs: refs.map(locate) }));
  const constants = new Int32Array(constantsSize);
  for (const [bits, start] of starts) constants.set(bits, start);
  const bound = slots.map(({ buffer, width, form }, i) => ({ bytes: width * buffer.size, access: access[i], form }));
  return { launches, slots: bound, constants, scratch };
}

/** A layout without an arena, in which only the new value of a state, which is copied last, lies in another buffer. */
function unplaced(
  steps: CudaStep[],
  replaced: ReadonlyMap<GraphBuffer, GraphBuffer>,
): ReturnType<typeof layOut<CudaStep>> {
  const places = new Map([...replaced].map(([next, state]) => [next, { within: state, offset: 0 }]));
  return { steps, layout: { size: 0, places } };
}
