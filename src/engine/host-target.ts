// Runs schedules on the C kernels.
import { encode } from './encode.js';
import type { Access, Data, Plan } from './instructions.js';
import { errorOfStatus, kernels } from './kernels.js';
import { layOut } from './layout.js';
import type { Schedule } from './plan.js';

/** What a default micro-batch of a 360M model keeps, which therefore computes no layer twice. */
const KEPT_BYTES = 560 * 2 ** 20;
/** A plan's offsets have 32 bits, so a larger arena is cut into banks of this many elements. */
const BANK = 2 ** 31 - 16;

/** The thread's banks after the first, which all its plans share. They are bound like a caller's arrays. */
const banks: Float32Array[] = [];

function bankOf(index: number, size: number): Float32Array {
  if (!(banks[index]?.length >= size)) banks[index] = new Float32Array(size);
  return banks[index].subarray(0, size);
}

/** This is separate from `planOnHost`, so that its closures do not keep the graph alive. */
function binderOf(plan: Plan, access: readonly Access[], bankSizes: readonly number[]) {
  return (arrays: readonly Data[]) => {
    const run = kernels().bind(plan, [...arrays, ...bankSizes.map((size, i) => bankOf(i, size))], access);
    return (): void => {
      const status = run();
      if (status) throw errorOfStatus(status);
    };
  };
}

export function planOnHost({ graph, steps, slots, access, replaced }: Schedule, bank = BANK) {
  const laidOut = layOut(steps, new Set(slots.map(({ buffer }) => buffer)), replaced, bank);
  const { size } = laidOut.layout;
  if (size <= bank) return binderOf(encode(laidOut.steps, slots, laidOut.layout), access, []);

  const sizes = Array.from({ length: Math.ceil(size / bank) - 1 }, (_, i) => Math.min(bank, size - (i + 1) * bank));
  const buffers = sizes.map((length) => graph.buffer(length));
  const places = new Map(laidOut.layout.places);
  for (const [buffer, { within, offset }] of places)
    if (!within) places.set(buffer, { within: buffers[Math.floor(offset / bank) - 1], offset: offset % bank });
  const all = [...slots, ...buffers.map((buffer) => ({ buffer, width: 4 as const }))];
  const plan = encode(laidOut.steps, all, { size: bank, places });
  return binderOf(plan, [...access, ...sizes.map((): Access => 'write')], sizes);
}

export const hostTarget = { keptBytes: KEPT_BYTES, plan: (schedule: Schedule) => planOnHost(schedule) };
