import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { deepEqual } from '../../src/core/equal.js';
import { foldName } from '../../src/core/text.js';
import type { Entry } from '../config/entry.js';
import { readEntries } from '../config/read.js';
import { isPathKey, mapPaths } from '../config/run-paths.js';
import { CONFIG_FILE, USED_CONFIG_FILE } from './folder.js';

const keyOf = ({ path }: Entry): string => path.map(foldName).join('.');

/**
 * The entries of a run's config.yaml that were changed, added or removed since the run last started. A path may change,
 * since files move. A run from before the copy was kept has no edits that can be seen.
 */
export async function editsIn(folder: string): Promise<Entry[]> {
  const [file, copy] = [CONFIG_FILE, USED_CONFIG_FILE].map((name) => join(folder, name));
  if (!existsSync(copy)) return [];
  const [now, before] = await Promise.all([file, copy].map(readEntries));
  const [present, used] = [now, before].map((entries) => new Map(entries.map((entry) => [keyOf(entry), entry.value])));
  const isMoved = (entry: Entry): boolean => isPathKey(entry.path) && used.has(keyOf(entry));
  const withoutPaths = ({ path }: Entry, value: unknown): unknown => mapPaths(path, value ?? null, () => '');
  const changed = now.filter(
    (entry) =>
      !isMoved(entry) && !deepEqual(withoutPaths(entry, entry.value), withoutPaths(entry, used.get(keyOf(entry)))),
  );
  const removed = before.filter((entry) => !present.has(keyOf(entry)));
  return [...changed, ...removed.map((entry) => ({ ...entry, file, key: `${entry.key}, which was removed,` }))];
}
