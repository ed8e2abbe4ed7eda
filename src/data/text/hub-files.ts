import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { showBytes } from '../../core/text.js';
import { staysInside } from '../../storage/hub.js';
import { openHub } from '../../storage/repository.js';
import type { HubSelection } from '../dataset-files.js';
import { MAX_BYTES } from './encoding.js';
import { filesOfSplit } from './hub-splits.js';

const CARD = 'README.md';

/** Downloads the files of one split of a hub dataset, unless they are cached. Gives each one's name and local path. */
export async function fetchSplit(id: string, wanted: HubSelection): Promise<{ name: string; path: string }[]> {
  if (wanted.revision !== undefined && !staysInside(wanted.revision))
    throw new Error('its revision must be a branch, tag or commit.');
  const repository = await openHub(id, { type: 'dataset', revision: wanted.revision });
  const { folder, files } = repository;
  if (files.has(CARD)) await repository.fetch([CARD]);
  const card = files.has(CARD) ? await readFile(join(folder, CARD), 'utf8') : '';
  const names = filesOfSplit([...files.keys()].filter(staysInside), card, wanted);
  const bytes = names.reduce((total, name) => total + (files.get(name) ?? 0), 0);
  if (bytes > MAX_BYTES)
    throw new Error(
      `the split holds ${showBytes(bytes)}, and at most ${MAX_BYTES / 1e6} MB are read. Download one of its files, and give its path.`,
    );
  await repository.fetch([...new Set(names)]);
  await repository.finish();
  return names.map((name) => ({ name, path: join(folder, name) }));
}
