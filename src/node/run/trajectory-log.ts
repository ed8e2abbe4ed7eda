import { createReadStream, existsSync } from 'node:fs';
import { appendFile, truncate } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { Transcripts } from '../../llm/gyms/transcripts.js';
import { writeAtomically } from '../../storage/files.js';
import type { Logger, RunInfo, RunSummary } from '../../training/loop/logger.js';

/** Writes a generation's rollouts when it ends, in the order of its members. */
export class TrajectoryLog implements Logger {
  private finished = 0;

  constructor(
    private readonly path: string,
    private readonly transcripts: Transcripts,
  ) {}

  /** A resumed run drops what was written after its checkpoint. */
  async start({ history }: RunInfo): Promise<void> {
    this.finished = history.length;
    if (history.length === 0 || !existsSync(this.path)) return writeAtomically(this.path, []);
    // In Latin-1 a character is a byte. In UTF-8, newer Node versions would also end a line at U+2028 in a text.
    const input = createReadStream(this.path, 'latin1');
    let bytes = 0;
    for await (const line of createInterface({ input })) {
      if (!(Number(line.match(/^\{"generation":(\d+),/)?.[1]) <= history.length)) break;
      bytes += line.length + 1;
    }
    input.destroy();
    await truncate(this.path, bytes);
  }

  generation({ members }: GenerationRecord): Promise<void> {
    return this.flush(members.map(({ id }) => id));
  }

  /** A failed generation's rollouts are written too, since they show why it failed. */
  async end({ stopReason }: RunSummary): Promise<void> {
    if (stopReason === 'error') await this.flush([...this.transcripts.pending.keys()]);
  }

  private async flush(members: readonly number[]): Promise<void> {
    const start = `{"generation":${++this.finished},`;
    for (const id of members) {
      const lines = [...this.transcripts.take(id)].sort(([a], [b]) => a - b).flatMap(([, ofIteration]) => ofIteration);
      await appendFile(this.path, lines.map((line) => `${start}${line.slice(1)}\n`).join(''));
    }
    this.transcripts.pending.clear();
  }
}
