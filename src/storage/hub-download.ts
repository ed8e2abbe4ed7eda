import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { type HubFile, request } from './hub.js';

/** Large files are named by their SHA-256, and the others as git names a blob. */
function startHash({ lfs, size }: HubFile): Hash {
  return lfs ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
}

/**
 * Brings the file at `target` to its end, from the address of a revision's files, and checks its size and checksum.
 * After a failure it holds what is worth continuing from.
 */
export async function download(
  revisionUrl: string,
  entry: HubFile,
  target: string,
  signal?: AbortSignal,
  onProgress?: (bytes: number) => void,
): Promise<void> {
  const { path, size: wanted } = entry;
  const url = `${revisionUrl}/${path.split('/').map(encodeURIComponent).join('/')}`;
  const file = await open(target, 'a');
  // On Windows, a file that is open for appending cannot be truncated.
  const discard = async (): Promise<void> => (await open(target, 'w')).close();
  try {
    let { size } = await file.stat();
    let hash = startHash(entry);
    if (size > 0) for await (const chunk of createReadStream(target, { signal })) hash.update(chunk);
    if (size < (wanted ?? Infinity)) {
      const headers = { 'accept-encoding': 'identity', ...(size > 0 && { range: `bytes=${size}-` }) };
      const { status, body } = await request(url, 'HF_HUB_DOWNLOAD_TIMEOUT', signal, headers);
      if (size > 0 && status !== 206) {
        await discard();
        [size, hash] = [0, startHash(entry)];
      }
      for await (const chunk of body) {
        size += chunk.length;
        if (size > (wanted ?? Infinity)) break;
        hash.update(chunk);
        await file.writeFile(chunk);
        onProgress?.(size);
      }
    }
    const checksum = entry.lfs?.oid ?? (wanted === undefined ? undefined : entry.oid);
    if (size > (wanted ?? size)) await discard();
    if (size !== (wanted ?? size)) throw new Error(`${path} came with ${size} bytes, not ${wanted}`);
    if (checksum && hash.digest('hex') !== checksum) {
      await discard();
      throw new Error(`${path} does not match its checksum`);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}
