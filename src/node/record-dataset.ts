// Writes what `recordDataset` plays into a Minari folder.
import { readdir } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { messageOf } from '../core/text.js';
import { dataFolderOf } from '../data/minari.js';
import { minariIdSchema } from '../data/minari-id.js';
import { minariStoreFolder } from '../data/minari-store.js';
import { writeMinari } from '../data/minari-writer.js';
import { datasetWriter } from '../data/recorded.js';
import { writeFolderAtomically } from '../storage/staging.js';

/** Even `overwrite` removes nothing but a dataset, so a mistyped path can't cost a folder of other files. */
async function assertFree(path: string, overwrite: boolean): Promise<void> {
  const names = await readdir(path).catch((error: NodeJS.ErrnoException): string[] => {
    if (error.code === 'ENOENT') return [];
    const reason = error.code === 'ENOTDIR' ? 'a file is in the way of the folder' : messageOf(error);
    throw new Error(`recordDataset: cannot write ${path}: ${reason}`, { cause: error });
  });
  if (names.length === 0) return;
  if (names.some((name) => name !== 'data' && !name.startsWith('.DS_')) || !dataFolderOf(path)) {
    throw new Error(`recordDataset: ${path} holds files that are no part of a Minari dataset. Choose another path`);
  }
  if (!overwrite) throw new Error(`recordDataset: ${path} already holds a dataset. Set overwrite: true to replace it`);
}

/** Minari needs an id with a version, even for a dataset outside its store. */
function idOf(path: string): string {
  const name = basename(path).replace(/[^\w-]/g, '_');
  return minariIdSchema.safeParse(name).success ? name : `${name}-v0`;
}

datasetWriter.provide(async ({ path: given, minariDatasetId: id, overwrite }) => {
  const folder = id === undefined ? given : given === undefined && minariStoreFolder(id);
  if (!folder) throw new TypeError('recordDataset: give either path or minariDatasetId');
  const path = resolve(folder);
  await assertFree(path, overwrite);
  return async (about, episodes) => {
    const dataset = { ...about, id: id ?? idOf(path) };
    return { path, ...(await writeFolderAtomically(path, overwrite, (into) => writeMinari(into, dataset, episodes))) };
  };
});
