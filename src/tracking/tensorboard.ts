import { appendFile, readdir, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import type { GenerationRecord } from '../evolution/strategy.js';
import { assertWritable, writeAtomically } from '../storage/files.js';
import { EVENT_FILE } from '../storage/run-folder.js';
import type { Logger, RunInfo } from '../training/loop/logger.js';
import type { RunSpec } from '../training/spec/spec.js';
import { openingEvents, summaryEvent } from './events.js';
import { pythonJson } from './json.js';
import { seriesOf } from './series.js';

const now = (): number => Date.now() / 1000;

async function finchEventFiles(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).filter((name) => EVENT_FILE.test(name));
}

function eventOf(record: GenerationRecord, time: number): Buffer {
  const scalars = Object.entries(seriesOf(record)).filter(([, value]) => typeof value === 'number');
  return summaryEvent(time, record.steps, scalars);
}

/** Keeps the whole run in one event file. */
class TensorBoardLogger implements Logger {
  private config: RunInfo['config'] = {};
  private path: string | undefined;

  constructor(private readonly folder: string) {}

  /** A resumed run writes a new file, which drops any events logged after the checkpoint. */
  async start({ config, history }: RunInfo): Promise<void> {
    this.config = config;
    if (history.length > 0) await this.rewrite(history);
  }

  async generation(record: GenerationRecord): Promise<void> {
    if (this.path) await appendFile(this.path, eventOf(record, now()));
    else await this.rewrite([record]);
  }

  private async rewrite(history: readonly GenerationRecord[]): Promise<void> {
    const earlier = await finchEventFiles(this.folder);
    // TensorBoard only moves on to a file whose name sorts later.
    const stamp = Math.max(Math.floor(now()), ...earlier.map((name) => Number(EVENT_FILE.exec(name)?.[1]) + 1));
    const path = join(this.folder, `events.out.tfevents.${String(stamp).padStart(10, '0')}.finch`);
    const started = now() - history[history.length - 1].seconds;
    // Indented lines are a Markdown code block, so Markdown and HTML in the settings are shown as text.
    const settings = Object.entries(this.config).flatMap(([name, value]) =>
      value === undefined ? [] : `    ${name}: ${pythonJson(value)}`,
    );
    await writeAtomically(path, [
      ...openingEvents(started),
      summaryEvent(started, 0, [['config', settings.join('\n')]]),
      ...history.map((record) => eventOf(record, started + record.seconds)),
    ]);
    this.path = path;
    // Earlier files are emptied, not removed: a running TensorBoard never gets past a file that has vanished.
    for (const name of earlier) await truncate(join(this.folder, name));
  }
}

export async function openTensorBoard(settings: RunSpec): Promise<Logger> {
  const { owner, tensorboard, runDir, resume, overwriteCheckpoints } = settings;
  const folder = typeof tensorboard === 'string' ? tensorboard : runDir;
  if (!folder) throw new TypeError(`${owner}: tensorboard: true needs runDir. Give that, or a folder as tensorboard`);
  await assertWritable(`${owner}: tensorboard`, join(folder, 'events'));
  if (resume === undefined && !overwriteCheckpoints && (await finchEventFiles(folder)).length > 0) {
    throw new Error(
      `${owner}: tensorboard: ${folder} already holds the events of another run. Give each run a folder of its own`,
    );
  }
  return new TensorBoardLogger(folder);
}
