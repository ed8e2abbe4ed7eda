import { isUtf8 } from 'node:buffer';
import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../core/text.js';

/** Just under the longest string that V8 can hold. */
export const MAX_BYTES = 500_000_000;
export const TOO_LARGE = `it holds more than ${MAX_BYTES / 1e6} MB, the most that is read. Use a part of it.`;

/** How files begin that get taken for text, and what to say of each. */
const IMPOSTORS: [start: string, message: string][] = [
  ['PK\x03\x04', 'it is a zip archive or a workbook. Unpack it, or save it as CSV.'],
  ['\xd0\xcf\x11\xe0', 'it is an Excel workbook. Save it as CSV.'],
  ['PAR1\x15', "it is Parquet. Set format to 'parquet'."],
  ['\xff\xfe\0\0', 'it is UTF-32. Save it as UTF-8.'],
  ['\0\0\xfe\xff', 'it is UTF-32. Save it as UTF-8.'],
  ['version https://git-lfs', 'it is a Git LFS pointer. Fetch the data with git lfs pull.'],
];

/** The line, from 1, of a position in a text. */
export function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (cause) {
    throw new Error(cause instanceof RangeError ? TOO_LARGE : `its gzip data is damaged (${messageOf(cause)}).`);
  }
}

function decode(bytes: Buffer): string {
  const start = bytes.toString('latin1', 0, 32);
  const impostor = IMPOSTORS.find(([signature]) => start.startsWith(signature));
  if (impostor) throw new Error(impostor[1]);
  // Without a byte-order mark, UTF-16 shows in the zero byte of its first character.
  const bigEndian = start.startsWith('\xfe\xff') || bytes[0] === 0;
  if (bigEndian || start.startsWith('\xff\xfe') || bytes[1] === 0) {
    if (bytes.length % 2 === 1) throw new Error('it is not text, or is UTF-16 that was cut off.');
    return (bigEndian ? bytes.swap16() : bytes).toString('utf16le');
  }
  const text = bytes.toString('utf8');
  if (isUtf8(bytes)) return text;
  // The older code pages cannot be told apart, and a wrong guess would change the text unseen.
  const line = lineAt(text, text.indexOf('\ufffd'));
  throw new Error(`line ${line} is not UTF-8. Save the file as UTF-8 (in Excel, as "CSV UTF-8").`);
}

/** The text of a file in UTF-8 or UTF-16, plain or gzipped, with every line ending in "\n". */
export function decodeText(bytes: Buffer): string {
  const text = decode(bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzip(bytes) : bytes)
    .replace(/\r\n?/g, '\n')
    // Joining files leaves a byte-order mark at the start of each.
    .replace(/^\ufeff+/gm, '');
  if (text.includes('\0')) throw new Error(`it is not text: line ${lineAt(text, text.indexOf('\0'))} has a zero byte.`);
  return text;
}
