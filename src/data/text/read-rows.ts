import { readFile, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import type { RowFormat } from '../types.js';
import type { Row } from './columns.js';
import { readCsv } from './csv.js';
import { decodeText, MAX_BYTES, TOO_LARGE } from './encoding.js';
import { parseJsonLines, parseJsonRows } from './json.js';
import { FORMATS } from './load.js';
import { readParquet } from './parquet.js';

const EXTENSIONS = new Map<string, RowFormat>([
  ...FORMATS.map((format) => [`.${format}`, format] as const),
  ['.ndjson', 'jsonl'],
  ['.jsonlines', 'jsonl'],
  ['.tab', 'tsv'],
  ['.pq', 'parquet'],
]);

async function checkFile(path: string): Promise<void> {
  const file = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    throw new Error(
      /^\w{2,}:\/\//.test(path) ? 'only local files are read. Download it first.' : 'there is no such file.',
    );
  });
  if (file.isDirectory()) throw new Error('it is a folder. Name one file in it.');
  if (!file.isFile()) throw new Error('it is not a regular file.');
  if (file.size > MAX_BYTES) throw new Error(TOO_LARGE);
}

/** The rows of a file. Without `given`, the file's extension names its format. */
export async function readRows(path: string, given?: RowFormat): Promise<Row[]> {
  await checkFile(path);
  const format = given ?? EXTENSIONS.get(extname(path.trim().toLowerCase().replace(/\.gz$/, '')));
  if (!format) throw new Error(`its extension names no known format. Set format to one of ${FORMATS.join(', ')}.`);
  if (format === 'parquet') return readParquet(path);
  const text = decodeText(await readFile(path));
  if (text.trim() === '') return [];
  if (format === 'json') return parseJsonRows(text);
  if (format === 'jsonl') return parseJsonLines(text);
  return readCsv(text, path, format === 'tsv' ? '\t' : ',');
}
