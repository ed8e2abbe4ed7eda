import {
  appendStored,
  createStore,
  maskBytesOf,
  type Store,
  sizeOf,
  sliceStore,
  widthOf,
} from '../../buffers/store.js';
import { count, DAMAGED, parseOptions, whole, z } from '../../core/options.js';
import { type PartStore, partNameSchema } from '../../storage/part-store.js';

const SEGMENT_FLOATS = 2 ** 22;
const PRIORITIES_PER_PART = 2 ** 16;

export const savedReplaySchema = z.object({
  capacity: count,
  alpha: z.number().optional(),
  dataset: z.string().optional(),
  bytes: z
    .array(z.tuple([whole, count]).readonly())
    .readonly()
    .optional(),
  added: whole,
  /** A segment holds the transitions numbered from `start` to `end`. Transitions never change, so nor does a segment. */
  segments: z.array(z.object({ part: partNameSchema, start: whole, end: whole })),
  /** The priorities, in blocks by slot. Only a block in which some priority changed is written again. */
  priorityParts: z.array(partNameSchema),
});

type SavedReplay = z.output<typeof savedReplaySchema>;
export type Segment = SavedReplay['segments'][number];

/** Writes the transitions that the segments saved before lack, and describes the whole buffer. */
export async function saveReplay(parts: PartStore, store: Store, before: readonly Segment[]): Promise<SavedReplay> {
  const { capacity, alpha, dataset, bytes, added, priorities } = store;
  const oldest = added - sizeOf(store);
  const segments = before.filter(({ end }) => end > oldest);
  const rows = Math.ceil(SEGMENT_FLOATS / widthOf(store));
  for (let start = segments.at(-1)?.end ?? oldest; start < added; start += rows) {
    const end = Math.min(added, start + rows);
    const { values, ends, links, illegal, maskSize } = sliceStore(store, start, end);
    segments.push({ part: await parts.write({ values, ends, links, illegal, maskSize }), start, end });
  }
  const priorityParts: string[] = [];
  for (let slot = 0; priorities && slot < sizeOf(store); slot += PRIORITIES_PER_PART) {
    priorityParts.push(await parts.write({ priorities: priorities.subarray(slot, slot + PRIORITIES_PER_PART) }));
  }
  return { capacity, alpha, dataset, bytes, added, segments, priorityParts };
}

const segmentSchema = z.object({
  values: z.instanceof(Float32Array),
  ends: z.instanceof(Uint8Array),
  links: z.instanceof(Uint16Array),
  illegal: z.instanceof(Uint8Array).optional(),
  maskSize: whole,
});

/** Whether a saved buffer's description is consistent. This is checked before any memory is allocated for it. */
function isConsistent(saved: SavedReplay, { observationSize }: Store): boolean {
  const { bytes = [], segments, priorityParts, alpha, added, capacity } = saved;
  const held = Math.min(added, capacity);
  return (
    bytes.every(([start, length], i) => start + length <= (bytes[i + 1]?.[0] ?? observationSize)) &&
    segments.every(({ start, end }) => end > Math.max(start, added - held)) &&
    (segments[0]?.start ?? 0) <= added - held &&
    priorityParts.length === (alpha === undefined ? 0 : Math.ceil(held / PRIORITIES_PER_PART))
  );
}

/** A new store with the saved content. Refuses a buffer of another capacity, kind or dataset than the run had. */
export async function loadReplay(parts: PartStore, saved: SavedReplay | undefined, shape: Store): Promise<Store> {
  if (!saved) throw new Error('resume: the checkpoint holds no replay buffer');
  if (saved.dataset && shape.dataset && saved.dataset !== shape.dataset)
    throw new Error('resume: the run was trained on another dataset');
  const describe = ({ alpha, capacity }: { alpha?: number; capacity: number }): string =>
    alpha === undefined
      ? `a uniform buffer of capacity ${capacity}`
      : `a prioritised buffer of capacity ${capacity} and alpha ${alpha}`;
  if (describe(saved) !== describe(shape))
    throw new Error(`resume: the run had ${describe(saved)}, but is now given ${describe(shape)}`);

  if (!isConsistent(saved, shape)) throw new Error("resume: the checkpoint's description of its buffer is damaged");

  const store = createStore({ ...shape, bytes: saved.bytes }, true);
  store.added = saved.segments[0]?.start ?? 0;
  for (const { part, start, end } of saved.segments) {
    const rows = end - start;
    const segment = await parts.read(part, (data) => {
      const read = {
        ...store,
        illegal: undefined,
        ...parseOptions(DAMAGED, segmentSchema, data),
        capacity: rows,
        added: rows,
        priorities: undefined,
      };
      const { values, ends, links, illegal } = read;
      const sizes = [
        values.length / widthOf(store),
        ends.length,
        links.length,
        illegal ? illegal.length / maskBytesOf(read) : rows,
      ];
      if (start !== store.added || sizes.some((size) => size !== rows)) throw new Error('it does not fit the buffer');
      return read;
    });
    appendStored(store, segment);
  }
  if (store.added !== saved.added) throw new Error('resume: the checkpoint lacks some of its buffer');
  for (const [index, part] of saved.priorityParts.entries()) {
    await parts.read(part, (data) => {
      const { priorities } = parseOptions(DAMAGED, z.object({ priorities: z.instanceof(Float32Array) }), data);
      const slot = index * PRIORITIES_PER_PART;
      if (priorities.length !== Math.min(PRIORITIES_PER_PART, store.capacity - slot))
        throw new Error('it does not fit the buffer');
      store.priorities?.set(priorities, slot);
    });
  }
  store.dataset = saved.dataset;
  return store;
}
