import { createHash, type Hash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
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
  const file = await open(target, constants.O_WRONLY | constants.O_CREAT);
  try {
    let { size } = await file.stat();
    let hash = startHash(entry);
    if (size > 0) for await (const chunk of createReadStream(target, { end: size - 1, signal })) hash.update(chunk);
    if (size < (wanted ?? Infinity)) {
      const headers = { 'accept-encoding': 'identity', ...(size > 0 && { range: `bytes=${size}-` }) };
      const { status, body } = await request(url, 'HF_HUB_DOWNLOAD_TIMEOUT', signal, headers);
      if (size > 0 && status !== 206) {
        await file.truncate();
        [size, hash] = [0, startHash(entry)];
      }
      for await (const chunk of body) {
        size += chunk.length;
        if (size > (wanted ?? Infinity)) break;
        hash.update(chunk);
        // By position, so that a stalled process that wakes up can only write the same bytes again.
        for (let left = chunk.length; left > 0; )
          left -= (await file.write(chunk, chunk.length - left, left, size - left)).bytesWritten;
        onProgress?.(size);
      }
    }
    const checksum = entry.lfs?.oid ?? (wanted === undefined ? undefined : entry.oid);
    if (size > (wanted ?? size)) await file.truncate();
    if (size !== (wanted ?? size)) throw new Error(`${path} came with ${size} bytes, not ${wanted}`);
    if (checksum && hash.digest('hex') !== checksum) {
      await file.truncate();
      throw new Error(`${path} does not match its checksum`);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}
