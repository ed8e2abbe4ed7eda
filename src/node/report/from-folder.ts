// The report of a run folder. It reads only data, so the folder may come from anyone.

import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DAMAGED, parseOptions, z } from '../../core/options.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { readDocument } from '../../storage/document.js';
import { readJson } from '../../storage/json.js';
import { PartStore, partNameSchema } from '../../storage/part-store.js';
import { CHECKPOINT_FOLDER, CONFIG_FILE, LATEST_CHECKPOINT_FILE, REPORT_DATA_FILE } from '../../storage/run-folder.js';
import type { ReportContents } from '../../tracking/report/html.js';
import { limitReached } from '../../training/loop/stopping.js';
import { CHECKPOINT, historySchema } from '../run/checkpoint.js';
import { readReportData, recordingsWithin } from './report-data.js';

const schema = z.object({ historyParts: z.array(partNameSchema), history: historySchema });

/** The folder is not one that a run wrote, or its checkpoints are elsewhere. */
export class NoRunError extends Error {}

async function readHistory(folder: string): Promise<GenerationRecord[]> {
  const latest = await readDocument(CHECKPOINT, join(folder, LATEST_CHECKPOINT_FILE), (data) =>
    parseOptions(DAMAGED, schema, data),
  );
  const parts = new PartStore(folder);
  const history: GenerationRecord[] = [];
  for (const name of latest.historyParts)
    history.push(...(await parts.read(name, (data) => parseOptions(DAMAGED, historySchema, data))));
  return [...history, ...latest.history];
}

/** `checkpointPath` is for a run that kept its checkpoints elsewhere, and has no report data that says where. */
export async function readRunFolder(folder: string, checkpointPath?: string): Promise<ReportContents> {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new NoRunError(`there is no folder at ${folder}`);
  const config = await readJson(join(folder, CONFIG_FILE));
  if (!config) throw new NoRunError(`${folder} is not a run folder: it has no ${CONFIG_FILE}`);
  const stored = await readReportData(join(folder, REPORT_DATA_FILE));
  const checkpoints = checkpointPath ?? resolve(folder, stored?.checkpoints ?? CHECKPOINT_FOLDER);
  if (!existsSync(join(checkpoints, LATEST_CHECKPOINT_FILE)))
    throw new NoRunError(`${checkpoints} holds no checkpoint. If the run has them elsewhere, give --checkpoints`);

  const history = await readHistory(checkpoints);
  for (const record of stored?.recent ?? []) if (record.generation === history.length + 1) history.push(record);
  const last = history.at(-1);
  const status = limitReached(config, last) ?? 'unfinished';
  // The report data falls behind between two writes, and for good once the run is resumed without a report.
  const isCurrent = stored?.generations === history.length;
  return {
    config,
    history,
    status: status === 'unfinished' && (isCurrent || stored?.status === 'running') ? stored.status : status,
    at: Math.max(stored?.at ?? 0, Math.round(statSync(join(checkpoints, LATEST_CHECKPOINT_FILE)).mtimeMs)),
    steps: isCurrent ? stored.steps : (last?.steps ?? 0),
    takes: recordingsWithin(history, stored),
    remark: stored ? stored.remark : 'Replays and samples are recorded only in a run that has the report option on.',
  };
}
