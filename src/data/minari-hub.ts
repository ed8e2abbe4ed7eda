import { existsSync, readdirSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { show } from '../core/text.js';
import { type HubFile, type HubRevision, listFiles, reasonOf, staysInside } from '../storage/hub.js';
import { download } from '../storage/hub-download.js';
import { hubEndpoint, isEnabled } from '../storage/hub-settings.js';
import { writeFolderAtomically } from '../storage/staging.js';
import { dataFolderOf, METADATA_FILE } from './minari.js';

const PARALLEL_FILES = 4;

/** Where a dataset is on the hub: the id's first part names the repository, and the rest is a folder in it. */
function locate(id: string): HubRevision & { path: string } {
  const remote = process.env.MINARI_REMOTE || 'hf://farama-minari';
  const owner = /^hf:\/\/(\w[\w.-]*)\/?$/.exec(remote)?.[1];
  if (!owner) throw new TypeError(`MINARI_REMOTE must have the form hf://ACCOUNT, got ${show(remote)}`);
  const [name, ...folders] = id.split('/');
  return { repo: { type: 'dataset', name: `${owner}/${name}` }, revision: 'main', path: folders.join('/') };
}

/** A listed file's path inside the dataset's folder. Throws if the path leads outside it. */
function localName({ path }: HubFile, folder: string): string {
  const prefix = folder && `${folder}/`;
  const name = path.slice(prefix.length);
  if (path.startsWith(prefix) && staysInside(name)) return name;
  throw new Error(`the server listed a file outside the dataset's folder: ${show(path)}`);
}

/** Downloads a dataset from Minari's hub into the folder `target`, which is left either complete or absent. */
export async function downloadDataset(id: string, target: string, signal?: AbortSignal): Promise<void> {
  if (isEnabled('HF_HUB_OFFLINE')) {
    throw new Error('it is not in the local store, and HF_HUB_OFFLINE forbids a download');
  }
  if (existsSync(target) && readdirSync(target).length > 0) {
    throw new Error(`${target} holds no whole dataset. Remove it to download afresh`);
  }
  const [source, endpoint] = [locate(id), hubEndpoint()];
  const failed = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  try {
    const files = await listFiles(source, stop);
    const names = files.map((file) => localName(file, source.path));
    if (!names.includes(`data/${METADATA_FILE}`)) throw new Error('there is no Minari dataset with this id');
    await writeFolderAtomically(target, false, async (folder) => {
      const queue = files.entries();
      const downloadQueued = async (): Promise<void> => {
        for (const [i, file] of queue) {
          const path = join(folder, names[i]);
          await mkdir(dirname(path), { recursive: true });
          await download(source, file, path, stop);
        }
      };
      // After a failure, every download must have stopped writing before the folder is removed.
      await Promise.all(
        Array.from({ length: PARALLEL_FILES }, () => downloadQueued().catch((error) => failed.abort(error))),
      );
      stop.throwIfAborted();
    });
  } catch (cause) {
    // Another process may have finished the same download first.
    if (dataFolderOf(target)) return;
    throw new Error(`the download from ${endpoint} failed: ${reasonOf(cause)}`, { cause });
  }
}
