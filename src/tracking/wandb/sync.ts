import { join } from 'node:path';
import { SPOOL_FOLDER } from '../../storage/run-folder.js';
import type { WandbClient } from './client.js';
import { Sender } from './sender.js';
import { type RunDescription, readSpool, spoolsIn } from './spool.js';

/** The spools of a run folder, a checkpoint folder, or the `wandb` folder itself. */
export async function findSpools(folder: string): Promise<string[]> {
  return [...(await spoolsIn(folder)), ...(await spoolsIn(join(folder, SPOOL_FOLDER)))];
}

/**
 * Sends the rows of a spool that the server lacks, and leaves the file unchanged. `change` may redirect the run to
 * another project.
 */
export async function syncSpool(
  client: WandbClient,
  path: string,
  change: (run: RunDescription) => RunDescription,
  timeoutMs: number,
): Promise<{ link: string; rows: number; sent: number }> {
  const spool = await readSpool(path);
  spool.run = change(spool.run);
  const result = { link: '', rows: spool.rows.length, sent: spool.rows.length };
  const sender = new Sender(client, spool, {
    onRunFound: async (rows) => {
      result.sent = Math.max(0, result.rows - rows);
      return false;
    },
    onConnected: (link) => {
      result.link = link;
    },
  });
  const failure = await sender.finish(timeoutMs);
  if (failure !== undefined) throw new Error(`Cannot send ${path}: ${failure}`);
  return result;
}
