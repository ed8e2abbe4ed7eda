import { stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { readHdf5File } from './hdf5-formats.js';
import { dataFolderOf, METADATA_FILE, readMinari } from './minari.js';
import { HDF5_FILE } from './minari-episodes.js';
import { downloadDataset } from './minari-hub.js';
import { minariIdSchema } from './minari-id.js';
import { minariStoreFolder } from './minari-store.js';
import type { LoadContext, OfflineData } from './types.js';

/** Reads an HDF5 file or a Minari folder. */
export async function readTransitions(path: string, context: LoadContext): Promise<OfflineData> {
  const found = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
    const advice = minariIdSchema.safeParse(path).success ? '. A Minari id goes in minariDatasetId' : '';
    throw new Error(`there is no such file or folder${advice}`);
  });
  if (found.isDirectory()) {
    const folder = dataFolderOf(path);
    if (!folder) throw new TypeError(`the folder is not a Minari dataset: it has no data/${METADATA_FILE}`);
    return readMinari(folder, context);
  }
  if (!found.isFile()) throw new TypeError('it is not an ordinary file');
  const folder = [HDF5_FILE, METADATA_FILE].includes(basename(path)) && dataFolderOf(dirname(path));
  return folder ? readMinari(folder, context) : readHdf5File(path, context);
}

/** Reads a dataset in the local Minari store. With `remote`, a missing one is downloaded first. */
export async function readMinariById(id: string, remote: boolean, context: LoadContext): Promise<OfflineData> {
  const folder = minariStoreFolder(id);
  if (!dataFolderOf(folder)) {
    if (!remote) throw new Error(`it is not in the local Minari store, at ${folder}. Set remote: true to download it`);
    await downloadDataset(id, folder, context.signal);
  }
  return readTransitions(folder, context);
}
