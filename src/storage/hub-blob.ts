import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { renamePatiently } from './files.js';
import { HubError, type HubFile, type HubRevision, reasonOf } from './hub.js';
import { download } from './hub-download.js';
import { retryWhileBusy } from './hub-retry.js';
import { isRunning } from './processes.js';

/*
 * Node has no file locks, so a partial download's name says which process owns it:
 * BLOB.finch.HOST.PID.RANDOM.incomplete. A rename is atomic, so only one process can take over an abandoned one.
 */
const HOST = hostname().replace(/\W/g, '');
/** The suffix of a partial download that no process owns. */
const UNOWNED = 'finch.incomplete';
const STALE_MS = 60_000;
const POLL_MS = 100;
/** How many attempts in a row may fail without downloading anything new. */
const MAX_FAILURES = 3;

export const sizeOf = async (path: string): Promise<number | undefined> =>
  (await stat(path).catch(() => undefined))?.size;

async function isInUse(path: string): Promise<boolean> {
  const [, , host, pid] = basename(path).split('.');
  const found = await stat(path).catch(() => undefined);
  if (!pid || !found || Date.now() - found.mtimeMs > STALE_MS) return false;
  return host !== HOST || isRunning(Number(pid));
}

async function partialFilesOf(blob: string): Promise<string[]> {
  const names = (await readdir(dirname(blob))).filter((name) => name.startsWith(`${basename(blob)}.finch.`));
  return names.map((name) => join(dirname(blob), name));
}

/**
 * Returns the partial file that another process is writing, if there is one. Otherwise takes over or creates `ownPath`.
 */
async function claim(blob: string, ownPath: string): Promise<string> {
  const partials = await partialFilesOf(blob);
  for (const partial of partials) if (await isInUse(partial)) return partial;
  // Two processes that start in the same instant both download the file, which does no harm.
  if (partials[0]) await renamePatiently(partials[0], ownPath).catch(() => undefined);
  await writeFile(ownPath, '', { flag: 'a' });
  await utimes(ownPath, new Date(), new Date());
  return ownPath;
}

/** Downloads a file, with retries that continue earlier attempts. A busy hub ends them, and the partial file is kept. */
async function downloadBlob(
  source: HubRevision,
  entry: HubFile,
  blob: string,
  signal: AbortSignal | undefined,
  onProgress: (bytes: number) => void = () => {},
): Promise<void> {
  await mkdir(dirname(blob), { recursive: true });
  const ownPath = `${blob}.finch.${HOST}.${process.pid}.${randomBytes(4).toString('hex')}.incomplete`;
  let [failures, furthest] = [0, 0];
  while ((await sizeOf(blob)) !== entry.size) {
    const partial = await claim(blob, ownPath);
    if (partial !== ownPath) {
      onProgress((await sizeOf(partial)) ?? 0);
      await sleep(POLL_MS, undefined, { signal });
      continue;
    }
    try {
      await download(source, entry, ownPath, signal, onProgress);
      await renamePatiently(ownPath, blob);
      for (const stale of await partialFilesOf(blob)) if (!(await isInUse(stale))) await rm(stale, { force: true });
      return;
    } catch (cause) {
      const kept = (await sizeOf(ownPath)) ?? 0;
      await (kept > 0 ? renamePatiently(ownPath, `${blob}.${UNOWNED}`) : rm(ownPath, { force: true }));
      if (signal?.aborted || (cause instanceof HubError && (cause.refused || cause.busy))) throw cause;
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

/** Downloads a file to the path `blob` unless it is there. What arrives is kept, for this process or a later one. */
export function fetchBlob(
  source: HubRevision,
  entry: HubFile,
  blob: string,
  signal: AbortSignal | undefined,
  onProgress?: (bytes: number) => void,
): Promise<void> {
  return retryWhileBusy(() => downloadBlob(source, entry, blob, signal, onProgress), signal);
}
