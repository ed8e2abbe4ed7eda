import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { copyFile, link, mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { show } from '../core/text.js';
import { type HubFile, type HubRevision, listFiles, reasonOf, staysInside } from '../storage/hub.js';
import { fetchBlob } from '../storage/hub-blob.js';
import { retryWhileBusy } from '../storage/hub-retry.js';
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

/** The name under which a file is downloaded. It changes with the file, so that no other version is continued. */
function blobName({ path, size, oid, lfs }: HubFile): string {
  return createHash('sha256')
    .update(JSON.stringify([path, size, lfs?.oid ?? oid]))
    .digest('hex');
}

async function fetchAll(source: HubRevision, files: HubFile[], folder: string, signal?: AbortSignal): Promise<void> {
  const failed = new AbortController();
  const stop = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  const queue = files.values();
  const fetchQueued = async (): Promise<void> => {
    for (const file of queue) await fetchBlob(source, file, join(folder, blobName(file)), stop);
  };
  // After a failure, every download must have stopped writing before the caller goes on.
  await Promise.all(Array.from({ length: PARALLEL_FILES }, () => fetchQueued().catch((error) => failed.abort(error))));
  stop.throwIfAborted();
}

/**
 * Downloads a dataset from Minari's hub into the folder `target`, which is left either complete or absent. Until it is
 * complete, what has arrived lies in a hidden folder beside it.
 */
export async function downloadDataset(id: string, target: string, signal?: AbortSignal): Promise<void> {
  if (isEnabled('HF_HUB_OFFLINE')) {
    throw new Error('it is not in the local store, and HF_HUB_OFFLINE forbids a download');
  }
  if (existsSync(target) && readdirSync(target).length > 0) {
    throw new Error(`${target} holds no whole dataset. Remove it to download afresh`);
  }
  const [source, endpoint] = [locate(id), hubEndpoint()];
  const blobs = join(dirname(target), `.${basename(target)}.download`);
  try {
    const files = await retryWhileBusy(() => listFiles(source, signal), signal);
    const names = files.map((file) => localName(file, source.path));
    if (!names.includes(`data/${METADATA_FILE}`)) throw new Error('there is no Minari dataset with this id');
    await fetchAll(source, files, blobs, signal);
    await writeFolderAtomically(target, false, async (folder) => {
      for (const [i, file] of files.entries()) {
        const [blob, path] = [join(blobs, blobName(file)), join(folder, names[i])];
        await mkdir(dirname(path), { recursive: true });
        await link(blob, path).catch(() => copyFile(blob, path));
      }
    });
  } catch (cause) {
    // Another process may have finished the same download first.
    if (!dataFolderOf(target)) throw new Error(`the download from ${endpoint} failed: ${reasonOf(cause)}`, { cause });
  }
  // If another process is still writing there, it removes the folder itself.
  await rm(blobs, { recursive: true, force: true }).catch(() => undefined);
}
