import { createHash, type Hash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { type HubFile, type HubRevision, hubFetch, repoUrl } from './hub.js';

/** The hub lists the SHA-256 of a large (LFS) file, and git's blob hash of any other. */
function startHash({ lfs, size }: HubFile): Hash {
  return lfs ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
}

/** A file's bytes from `start` on. A server that ignores ranges sends them all, after a call of `onRestart`. */
async function* bytesFrom(
  { repo, revision }: HubRevision,
  { path, size }: HubFile,
  start: number,
  onRestart: () => Promise<void>,
  signal?: AbortSignal,
): AsyncIterable<Uint8Array> {
  const { downloadFile } = await import('@huggingface/hub');
  const base = `${repoUrl(repo)}/resolve/${revision}`;
  const url = `${base}/${path.split('/').map(encodeURIComponent).join('/')}`;
  const request = hubFetch('HF_HUB_DOWNLOAD_TIMEOUT', signal);
  let failure: unknown;
  const blob = await downloadFile({
    repo,
    path,
    // Without this the library first asks for the file's ETag, and fails on a mirror that sends none.
    downloadInfo: { url, size, etag: '' },
    async fetch(url, init) {
      try {
        const response = await request(url, init);
        if (start > 0 && response.status !== 206) await onRestart();
        return response;
      } catch (error) {
        // The library's stream keeps only the message of a failed request, so end it empty and throw afterwards.
        failure = error;
        return new Response('');
      }
    },
  });
  yield* blob?.slice(start).stream() ?? [];
  if (failure !== undefined) throw failure;
}

/**
 * Downloads a file to `target`, continuing from the bytes that are already there, and checks its size and checksum.
 * After a failure, `target` holds only bytes that a later attempt can continue from.
 */
export async function download(
  source: HubRevision,
  entry: HubFile,
  target: string,
  signal?: AbortSignal,
  onProgress?: (bytes: number) => void,
): Promise<void> {
  const file = await open(target, constants.O_WRONLY | constants.O_CREAT);
  try {
    let { size } = await file.stat();
    let hash = startHash(entry);
    const restart = async (): Promise<void> => {
      await file.truncate();
      [size, hash] = [0, startHash(entry)];
    };
    if (size > 0) for await (const chunk of createReadStream(target, { end: size - 1, signal })) hash.update(chunk);
    for await (const chunk of size < entry.size ? bytesFrom(source, entry, size, restart, signal) : []) {
      size += chunk.length;
      if (size > entry.size) break;
      hash.update(chunk);
      // Writes go by position, so a stalled process whose file was taken over can only write the same bytes again.
      for (let left = chunk.length; left > 0; )
        left -= (await file.write(chunk, chunk.length - left, left, size - left)).bytesWritten;
      onProgress?.(size);
    }
    const checksum = entry.lfs?.oid ?? entry.oid;
    if (size > entry.size) await file.truncate();
    if (size !== entry.size) throw new Error(`${entry.path} came with ${size} bytes, not ${entry.size}`);
    if (checksum && hash.digest('hex') !== checksum) {
      await file.truncate();
      throw new Error(`${entry.path} does not match its checksum`);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}
