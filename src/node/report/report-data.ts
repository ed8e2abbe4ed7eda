// What a run folder keeps for its report, beside the checkpoint: whatever it takes the user's code to find out.

import { existsSync } from 'node:fs';
import { count, DAMAGED, parseOptions, whole, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { type DocumentFormat, encodeDocument, readDocument } from '../../storage/document.js';
import { writeAtomically } from '../../storage/files.js';
import type { EliteRecording } from '../../tracking/report/data.js';
import { STOP_LABELS } from '../../training/loop/stopping.js';
import { historySchema } from '../run/checkpoint.js';

const FORMAT: DocumentFormat = { name: 'report data', version: 1 };

const messages = z.array(z.object({ role: z.string(), content: z.string() }));
const recording = z.object({ generation: count, id: z.int() });
const frame = z.object({ kind: z.enum(['text', 'png']), content: z.string(), step: whole, earned: z.number() });
const sample = z.object({
  prompt: messages,
  reply: messages,
  expected: z.string().optional(),
  reward: z.number().optional(),
});

const schema = z.object({
  status: z.enum(['running', ...(Object.keys(STOP_LABELS) as (keyof typeof STOP_LABELS)[])]),
  at: z.number(),
  steps: whole,
  /** How many generations had finished. */
  generations: whole,
  /** The checkpoints' folder, relative to the run folder. */
  checkpoints: z.string(),
  /** The latest generations, where checkpoints are too rare to hold them. */
  recent: historySchema,
  /** The recordings of the elite. */
  takes: z.array(
    z.union([
      recording.extend({ replay: z.object({ frames: z.array(frame).min(1), whole: z.boolean() }) }),
      recording.extend({ samples: z.array(sample) }),
    ]),
  ),
  remark: z.string().optional(),
});

export type ReportData = z.output<typeof schema>;

export function writeReportData(path: string, data: ReportData): Promise<void> {
  return writeAtomically(path, encodeDocument(FORMAT, data));
}

/** Undefined if there is no such file. A damaged one costs only a warning, as a report can do without it. */
export async function readReportData(path: string): Promise<ReportData | undefined> {
  if (!existsSync(path)) return undefined;
  return readDocument(FORMAT, path, (data) => parseOptions(DAMAGED, schema, data)).catch(
    (error: unknown) => void warn(`${messageOf(error)}. The report goes without it`),
  );
}

/** The stored recordings that belong to `history`, which may go on from an earlier checkpoint than they do. */
export function recordingsWithin(history: readonly GenerationRecord[], data: ReportData | undefined): EliteRecording[] {
  return data?.takes.filter(({ generation, id }) => history[generation - 1]?.eliteId === id) ?? [];
}
