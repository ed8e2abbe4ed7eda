import { basename, dirname, join, resolve, sep } from 'node:path';
import { messageOf } from '../../core/text.js';
import { removeTemporaries } from '../../storage/files.js';
import { Lock } from '../../storage/lock.js';
import { ELITE_FOLDER } from '../../storage/run-folder.js';

/**
 * Locks all that a run writes to, and clears what a killed run left half written there. Returns the function that
 * unlocks it. A file inside a locked folder needs no lock of its own.
 */
export async function lockOutputs(
  owner: string,
  folders: readonly string[],
  files: readonly string[],
): Promise<() => void> {
  const distinct = [...new Map(folders.map((folder) => [resolve(folder), folder])).values()];
  const outside = files.filter((file) => !distinct.some((folder) => resolve(file).startsWith(resolve(folder) + sep)));
  const locks: Lock[] = [];
  const release = (): void => {
    for (const lock of locks.splice(0).reverse()) lock.release();
  };
  try {
    for (const folder of distinct) locks.push(Lock.ofFolder(folder));
    for (const file of outside) locks.push(Lock.ofFile(file));
    for (const folder of distinct)
      for (const inner of ['', 'parts', ELITE_FOLDER]) await removeTemporaries(join(folder, inner));
    for (const file of outside) await removeTemporaries(dirname(file), basename(file));
  } catch (cause) {
    release();
    throw new Error(`${owner}: ${messageOf(cause)}`, { cause });
  }
  return release;
}
