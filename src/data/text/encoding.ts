import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../core/text.js';
import { decodeUnicode, lineAt } from '../../storage/unicode.js';

/** The largest file that is read: just under the longest string that V8 can hold. */
export const MAX_BYTES = 500_000_000;
export const TOO_LARGE = `it holds more than ${MAX_BYTES / 1e6} MB, the most that is read. Use a part of it.`;

/** The first bytes of files that are often mistaken for text, each with its error message. */
const NON_TEXT_SIGNATURES: [start: string, message: string][] = [
  ['PK\x03\x04', 'it is a zip archive or a workbook. Unpack it, or save it as CSV.'],
  ['\xd0\xcf\x11\xe0', 'it is an Excel workbook. Save it as CSV.'],
  ['PAR1\x15', "it is Parquet. Set format to 'parquet'."],
  ['version https://git-lfs', 'it is a Git LFS pointer. Fetch the data with git lfs pull.'],
];

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (cause) {
    throw new Error(cause instanceof RangeError ? TOO_LARGE : `its gzip data is damaged (${messageOf(cause)}).`);
  }
}

/** The text of a file in UTF-8, or UTF-16 with a byte-order mark, plain or gzipped, with every line ending in "\n". */
export function decodeText(file: Buffer): string {
  const bytes = file[0] === 0x1f && file[1] === 0x8b ? gunzip(file) : file;
  const start = bytes.toString('latin1', 0, 32);
  const nonText = NON_TEXT_SIGNATURES.find(([signature]) => start.startsWith(signature));
  if (nonText) throw new Error(nonText[1]);
  const text = decodeUnicode(bytes)
    .replace(/\r\n?/g, '\n')
    // Concatenating files leaves a byte-order mark where each of them started.
    .replace(/^\ufeff+/gm, '');
  // Zero bytes are valid UTF-8, so UTF-32, or UTF-16 without a byte-order mark, would otherwise be misread.
  const zero = text.indexOf('\0');
  if (zero < 0) return text;
  throw new Error(
    `it is not text: line ${lineAt(text, zero)} has a zero byte. If it is UTF-16 or UTF-32, save it as UTF-8.`,
  );
}
