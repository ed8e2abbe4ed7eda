// Reads the run folders that a report compares. It reads only data, so they may come from anyone.
import { realpathSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import type { ComparedRun } from '../../tracking/report/comparison.js';
import { NoRunError, readRunFolder } from './from-folder.js';

/** Each folder's path from the deepest folder that holds them all. */
function namesOf(folders: readonly string[]): string[] {
  const paths = folders.map((folder) => resolve(folder));
  let parent = dirname(paths[0]);
  while (parent !== dirname(parent) && !paths.every((path) => path.startsWith(parent + sep))) parent = dirname(parent);
  return paths.map((path) => relative(parent, path));
}

/** `optionsIn` reads the settings that only a folder's config file has. */
export async function readComparedRuns(
  folders: readonly string[],
  optionsIn: (folder: string) => Promise<ComparedRun['options']>,
): Promise<ComparedRun[]> {
  const names = namesOf(folders);
  const seen = new Set<string>();
  const runs: ComparedRun[] = [];
  for (const [index, folder] of folders.entries()) {
    const { config, history, status } = await readRunFolder(folder);
    if (seen.has(realpathSync(folder))) throw new NoRunError(`the run in ${folder} is given twice`);
    seen.add(realpathSync(folder));
    if (history.length === 0) throw new NoRunError(`${folder} has no finished generation to compare`);
    runs.push({ name: names[index], config, history, status, options: await optionsIn(folder) });
  }
  return runs;
}
