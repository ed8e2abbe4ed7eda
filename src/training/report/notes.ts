// What a run folder keeps for its report, beside the checkpoint: all that takes the user's code to find out.

import { existsSync } from 'node:fs';
import { count, DAMAGED, parseOptions, whole, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { encodeDocument, type Format, readDocument } from '../../storage/document.js';
import { writeAtomically } from '../../storage/files.js';
import type { EliteRecording } from '../../tracking/report/data.js';
import { historySchema } from '../checkpoint.js';

const NOTES: Format = { name: 'report data', version: 1 };

const utterances = z.array(z.object({ role: z.string(), content: z.string() }));
const taken = z.object({ generation: count, id: z.int() });
const frame = z.object({ kind: z.enum(['text', 'png']), content: z.string(), step: whole, earned: z.number() });
const sample = z.object({
  prompt: utterances,
  reply: utterances,
  expected: z.string().optional(),
  reward: z.number().optional(),
});

const schema = z.object({
  status: z.enum(['running', 'target', 'maxSteps', 'aborted', 'error']),
  at: z.number(),
  steps: whole,
  /** How many generations had finished. */
  generations: whole,
  /** The checkpoints' folder, relative to the run folder. */
  checkpoints: z.string(),
  /** The latest generations, where checkpoints are too rare to hold them. */
  recent: historySchema,
  takes: z.array(
    z.union([
      taken.extend({ replay: z.object({ frames: z.array(frame).min(1), whole: z.boolean() }) }),
      taken.extend({ samples: z.array(sample) }),
    ]),
  ),
  remark: z.string().optional(),
});

export type Notes = z.output<typeof schema>;

export function writeNotes(path: string, notes: Notes): Promise<void> {
  return writeAtomically(path, encodeDocument(NOTES, notes));
}

/** Undefined if there are none. Damaged ones cost only a warning, as a report can do without. */
export async function readNotes(path: string): Promise<Notes | undefined> {
  if (!existsSync(path)) return undefined;
  return readDocument(NOTES, path, (data) => parseOptions(DAMAGED, schema, data)).catch(
    (error: unknown) => void warn(`${messageOf(error)}. The report goes without it`),
  );
}

/** Those of the notes' takes that belong to this history, which may go on from an earlier checkpoint. */
export function takesWithin(history: readonly GenerationRecord[], notes: Notes | undefined): EliteRecording[] {
  return notes?.takes.filter(({ generation, id }) => history[generation - 1]?.eliteId === id) ?? [];
}
