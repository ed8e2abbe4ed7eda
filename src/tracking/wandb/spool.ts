// The spool holds everything that a run sends to W&B, as JSON Lines: a description, a line for each row, and an ending.

import { appendFile, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { count, isRecord, parseOptions, whole, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { readRegularFile, writeAtomically } from '../../storage/files.js';
import { SPOOL_FILE } from '../../storage/run-folder.js';
import { wandbNameSchema, wandbOptionsSchema } from '../../training/spec/wandb-options.js';

const FORMAT = 'wandb spool';
const VERSION = 1;

// `config`, `row` and `summary` are the exact text that is sent, which may hold NaN and so is not valid JSON.
const runSchema = wandbOptionsSchema.pick({ group: true, jobType: true, tags: true, notes: true }).extend({
  id: wandbOptionsSchema.shape.id.unwrap(),
  project: wandbNameSchema,
  entity: wandbNameSchema.optional(),
  name: z.string().min(1).optional(),
  config: z.string(),
  /** The seed and `started`, the time of the last start, identify the spool of a resumed run. */
  seed: z.int(),
  started: z.number(),
});
const rowSchema = z.strictObject({ step: count, row: z.string() });
const endingSchema = z.strictObject({ exitCode: whole, summary: z.string() });

export type RunDescription = z.output<typeof runSchema>;
type Row = z.output<typeof rowSchema>;
type Ending = z.output<typeof endingSchema>;

const lineOf = (entry: object): string => `${JSON.stringify(entry)}\n`;

export class Spool {
  /** Undefined while the spool is only in memory. */
  path: string | undefined;

  constructor(
    public run: RunDescription,
    readonly rows: Row[],
    public ending?: Ending,
  ) {}

  /** Writes the whole spool to a file in `folder`. Later entries are appended to that file. */
  async saveTo(folder: string): Promise<void> {
    const path = join(folder, `finch-${this.run.id}.jsonl`);
    const entries = [{ format: FORMAT, version: VERSION, run: this.run }, ...this.rows, this.ending ?? []].flat();
    await writeAtomically(path, [entries.map(lineOf).join('')]);
    this.path = path;
  }

  async rename(id: string): Promise<void> {
    const { path } = this;
    this.run = { ...this.run, id };
    if (!path) return;
    await this.saveTo(dirname(path));
    await rm(path, { force: true });
  }

  async add(entry: Row | Ending): Promise<void> {
    if ('row' in entry) this.rows.push(entry);
    else this.ending = entry;
    if (this.path) await appendFile(this.path, lineOf(entry));
  }
}

function parseSpool(text: string): Spool {
  // Text after the last line break is a partial line from a killed process.
  const lines = text.split('\n').slice(0, -1);
  const [first, ...rest] = lines.map((line, index): unknown => {
    try {
      return JSON.parse(line);
    } catch {
      throw new Error(`line ${index + 1} is not JSON`);
    }
  });
  if (!isRecord(first) || first.format !== FORMAT) throw new Error('it is not a spool that Finch wrote');
  const { version } = parseOptions('line 1', z.object({ version: count }), first);
  if (version > VERSION) {
    throw new Error(
      `it has format version ${version}, from a newer Finch. This one reads up to version ${VERSION}: upgrade finch-rl`,
    );
  }
  const spool = new Spool(parseOptions('line 1', z.object({ run: runSchema }), first).run, []);
  for (const [index, entry] of rest.entries()) {
    if (isRecord(entry) && 'exitCode' in entry) spool.ending = parseOptions(`line ${index + 2}`, endingSchema, entry);
    else spool.rows.push(parseOptions(`line ${index + 2}`, rowSchema, entry));
  }
  return spool;
}

export async function readSpool(path: string): Promise<Spool> {
  const file = await readRegularFile('the W&B spool', path);
  try {
    return parseSpool(file.toString());
  } catch (cause) {
    throw new Error(`Cannot read the W&B spool ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** The paths of the spools in a folder. */
export async function spoolsIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => SPOOL_FILE.test(name)).map((name) => join(folder, name));
}
