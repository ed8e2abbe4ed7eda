import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HubError, type HubFile, reasonOf } from './hub.js';
import { download } from './hub-download.js';
import { isRunning } from './processes.js';

/*
 * Node has no file locks, so a partial download is owned through its name: BLOB.finch.HOST.PID.RANDOM.incomplete.
 * Renaming it is atomic, and so only one process can take over one that was left.
 */
const HOST = hostname().replace(/\W/g, '');
const RELEASED = 'finch.incomplete';
const STALE_MS = 60_000;
const POLL_MS = 100;
/** In a row, without getting any further. */
const MAX_FAILURES = 3;

export const sizeOf = async (path: string): Promise<number | undefined> =>
  (await stat(path).catch(() => undefined))?.size;

async function isInUse(path: string): Promise<boolean> {
  const [, , host, pid] = basename(path).split('.');
  const found = await stat(path).catch(() => undefined);
  if (!pid || !found || Date.now() - found.mtimeMs > STALE_MS) return false;
  return host !== HOST || isRunning(Number(pid));
}

async function partsOf(blob: string): Promise<string[]> {
  const names = (await readdir(dirname(blob))).filter((name) => name.startsWith(`${basename(blob)}.finch.`));
  return names.map((name) => join(dirname(blob), name));
}

/** Takes over or starts a partial file as `mine`. Returns another process's instead, if that is at work. */
async function claim(blob: string, mine: string): Promise<string> {
  const parts = await partsOf(blob);
  for (const part of parts) if (await isInUse(part)) return part;
  // Two that start in the same instant both download the file, which does no harm.
  if (parts[0]) await rename(parts[0], mine).catch(() => undefined);
  await writeFile(mine, '', { flag: 'a' });
  await utimes(mine, new Date(), new Date());
  return mine;
}

/** Makes sure that a file of the cache's `blobs` folder is there and whole. It retries, and continues earlier attempts. */
export async function fetchBlob(
  revisionUrl: string,
  entry: HubFile,
  blob: string,
  signal: AbortSignal | undefined,
  onProgress: (bytes: number) => void,
): Promise<void> {
  await mkdir(dirname(blob), { recursive: true });
  const mine = `${blob}.finch.${HOST}.${process.pid}.${randomBytes(4).toString('hex')}.incomplete`;
  let [failures, furthest] = [0, 0];
  while ((await sizeOf(blob)) !== entry.size) {
    const part = await claim(blob, mine);
    if (part !== mine) {
      onProgress((await sizeOf(part)) ?? 0);
      await sleep(POLL_MS, undefined, { signal });
      continue;
    }
    try {
      await download(revisionUrl, entry, mine, signal, onProgress);
      await rename(mine, blob);
      for (const left of await partsOf(blob)) if (!(await isInUse(left))) await rm(left, { force: true });
      return;
    } catch (cause) {
      const kept = (await sizeOf(mine)) ?? 0;
      await (kept > 0 ? rename(mine, `${blob}.${RELEASED}`) : rm(mine, { force: true }));
      if (signal?.aborted || (cause instanceof HubError && cause.refused)) throw cause;
      [failures, furthest] = [kept > furthest ? 1 : failures + 1, Math.max(kept, furthest)];
      if (failures === MAX_FAILURES) {
        const where =
          kept > 0 ? `was cut off at ${kept} of ${entry.size} bytes, and will continue next time` : 'failed';
        throw new Error(`the download of ${entry.path} ${where}: ${reasonOf(cause)}`, { cause });
      }
      await sleep(100 * 4 ** (failures - 1), undefined, { signal });
    }
  }
}
