import { open, stat } from 'node:fs/promises';
import { messageOf } from '../core/text.js';
import { type DocumentFormat, decodeDocument, encodeDocument } from './document-bytes.js';
import { readRegularFile } from './files.js';

export { type DocumentFormat, encodeDocument };

/** Reads a file that `encodeDocument` made. `check` turns its data into a value, or throws. */
export async function readDocument<T>(format: DocumentFormat, path: string, check: (data: unknown) => T): Promise<T> {
  const what = `the ${format.name}`;
  const file = await readRegularFile(what, path);
  try {
    return check(decodeDocument(format, file));
  } catch (cause) {
    throw new Error(`Cannot read ${what} ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a file is a document of this format, judged by its first 128 bytes. */
export async function hasFormat(format: DocumentFormat, path: string): Promise<boolean> {
  if (!(await stat(path).catch(() => undefined))?.isFile()) return false;
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(128), 0, 128, 0).finally(() => file.close());
  return buffer.includes(`\\"format\\":\\"${format.name}\\"`);
}
