/** Node's decoder refuses 256 MiB of UTF-16 in one call. Two calls of this size cover the largest file that is read. */
const PIECE_BYTES = 250_000_000;

/** The line number, from 1, of a position in a text. */
export function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function decode(bytes: Uint8Array, encoding: string, fatal: boolean): string {
  const decoder = new TextDecoder(encoding, { fatal });
  const [first, rest] = [bytes.subarray(0, PIECE_BYTES), bytes.subarray(PIECE_BYTES)];
  return decoder.decode(first, { stream: rest.length > 0 }) + decoder.decode(rest);
}

/** Decodes UTF-8, or UTF-16 that starts with a byte-order mark. Throws, with the line, on bytes that are not valid. */
export function decodeUnicode(bytes: Uint8Array): string {
  const mark = 256 * bytes[0] + bytes[1];
  const encoding = mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8';
  try {
    return decode(bytes, encoding, true);
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw cause;
    const lossy = decode(bytes, encoding, false);
    const line = lineAt(lossy, lossy.indexOf('\ufffd'));
    const name = encoding === 'utf-8' ? 'UTF-8' : 'UTF-16';
    throw new Error(`line ${line} is not ${name}. Save the file as UTF-8 (in Excel, as "CSV UTF-8").`, { cause });
  }
}
