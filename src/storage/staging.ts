import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, realpath, rm, rmdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { renamePatiently } from './files.js';

/** Removes `folder` and its parents up to `last`, for as long as they are empty. */
async function removeEmpty(folder: string, last: string): Promise<void> {
  try {
    for (let at = folder; at.length >= last.length; at = dirname(at)) await rmdir(at);
  } catch {
    // The folder is not empty: something else has been written to it meanwhile.
  }
}

/**
 * Calls `fill` on a new folder with a hidden name, which Minari does not list, then renames it to `path`. So the folder
 * is either complete or absent. A folder at `path` that has content is an error, unless `replace` is set.
 */
export async function writeFolderAtomically<T>(
  path: string,
  replace: boolean,
  fill: (folder: string) => Promise<T>,
): Promise<T> {
  const target = await realpath(path).catch(() => resolve(path));
  const parent = dirname(target);
  const hidden = join(parent, `.${basename(target).slice(0, 100)}.${randomBytes(6).toString('hex')}`);
  const [staged, replaced] = [`${hidden}.tmp`, `${hidden}.old`];
  const firstMade = await mkdir(parent, { recursive: true });
  let result: T;
  try {
    await mkdir(staged);
    result = await fill(staged);
    if (replace && existsSync(target)) await renamePatiently(target, replaced);
    // Windows cannot rename onto an existing folder, even an empty one.
    await rmdir(target).catch(() => undefined);
    await renamePatiently(staged, target);
  } catch (error) {
    if (existsSync(replaced)) await renamePatiently(replaced, target);
    await rm(staged, { recursive: true, force: true });
    if (firstMade) await removeEmpty(parent, firstMade);
    throw error;
  }
  await rm(replaced, { recursive: true, force: true });
  return result;
}
