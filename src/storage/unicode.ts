// Import this file lazily from code that index.ts reaches, since the library takes some milliseconds to load.
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';

/** The line number, from 1, of a position in a text. */
export function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

/** Decodes UTF-8, or UTF-16 that starts with a byte-order mark. Throws, with the line, on bytes that are not valid. */
export function decodeUnicode(bytes: Uint8Array): string {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw cause;
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(lossy, lossy.indexOf('\ufffd'));
    const name = encoding === 'utf-8' ? 'UTF-8' : 'UTF-16';
    throw new Error(`line ${line} is not ${name}. Save the file as UTF-8 (in Excel, as "CSV UTF-8").`, { cause });
  }
}
