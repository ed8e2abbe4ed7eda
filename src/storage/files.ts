import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, open, readdir, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/text.js';

/** A path with its leading `~` replaced by the home folder. */
export const expandHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, homedir);

/** A unique hidden path in `folder`, for a file that is to become `name`. */
export function temporaryName(folder: string, name: string): string {
  // TensorBoard would read any file with "tfevents" in its name.
  return join(folder, `.${name.slice(0, 100).replace('tfevents', 'events')}.${randomBytes(6).toString('hex')}.tmp`);
}

/** The name of a temporary file, which holds that of its target. */
const TEMPORARY = /^\.(.+)\.[0-9a-f]{12}\.tmp$/;

export const isTemporary = (name: string): boolean => TEMPORARY.test(name);

/** Removes what a killed writer left in a folder: of one file, or else of all. The caller must be its only writer. */
export async function removeTemporaries(folder: string, only?: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const target = name.match(TEMPORARY)?.[1];
    if (target && target === (only ?? target)) await rm(join(folder, name), { recursive: true, force: true });
  }
}

/** The waits between the attempts at a rename, which add up to about five seconds. */
const RENAME_WAITS_MS = [10, 20, 50, 100, 200, 400, 800, 1500, 2000];

/** A rename that is tried again while the file is busy, as it is for a moment under a virus scanner on Windows. */
export async function renamePatiently(from: string, to: string): Promise<void> {
  for (const wait of RENAME_WAITS_MS) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (!['EPERM', 'EACCES', 'EBUSY'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
      await sleep(wait);
    }
  }
  await rename(from, to);
}

/** Makes a rename durable. Not every platform can sync a folder, and the file is complete either way. */
async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r').catch(() => undefined);
  await handle?.sync().catch(() => undefined);
  await handle?.close();
}

/** Writes to a temporary name, syncs, then renames, so `path` holds either its old content or all of the new. */
export async function writeAtomically(path: string, parts: Iterable<Uint8Array | string>): Promise<void> {
  // If `path` is a symlink, the file that it points to is replaced, and the link stays.
  const target = await realpath(path).catch(() => path);
  const temporary = temporaryName(dirname(target), basename(target));
  try {
    await checkTarget(target);
    await mkdir(dirname(target), { recursive: true });
    const file = await open(temporary, 'wx');
    try {
      for (const part of parts) await file.writeFile(part);
      await file.sync();
    } finally {
      await file.close();
    }
    await renamePatiently(temporary, target);
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => undefined);
    throw new Error(`Cannot write ${path}: ${messageOf(cause)}`, { cause });
  }
  await syncFolder(dirname(target));
}

/** Throws unless `path` is free or an ordinary file that may be replaced. Returns its nearest existing folder. */
async function checkTarget(path: string): Promise<string> {
  for (let at = resolve(path); ; at = dirname(at)) {
    const found = await stat(at).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
    });
    if (!found) continue;
    if (at !== resolve(path)) {
      if (!found.isDirectory()) throw new Error(`${at} is a file, not a folder`);
      return at;
    }
    if (!found.isFile()) throw new Error(found.isDirectory() ? 'it is a folder' : 'it is not an ordinary file');
    await access(at, constants.W_OK);
    return dirname(at);
  }
}

/** Throws now if a file could not be written at `path` later. `option` starts the message. Leaves nothing behind. */
export async function assertWritable(option: string, path: string): Promise<void> {
  try {
    if (/[/\\]$/.test(path)) throw new Error('it names a folder');
    const probe = temporaryName(await checkTarget(path), basename(path));
    await (await open(probe, 'wx')).close();
    await rm(probe);
  } catch (cause) {
    throw new Error(`${option}: cannot write ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** Reads an ordinary file. `what` names it in errors. */
export async function readRegularFile(what: string, path: string): Promise<Buffer> {
  try {
    const found = await stat(path);
    if (!found.isFile()) throw new Error(found.isDirectory() ? 'it is a folder' : 'it is not an ordinary file');
    return await readFile(path);
  } catch (cause) {
    const missing = (cause as NodeJS.ErrnoException).code === 'ENOENT';
    throw new Error(`Cannot read ${what} ${path}: ${missing ? 'there is no such file' : messageOf(cause)}`, { cause });
  }
}
