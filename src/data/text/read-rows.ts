import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { messageOf } from '../../core/text.js';
import type { HubSelection } from '../dataset-files.js';
import type { RowFormat } from '../types.js';
import type { Row } from './columns.js';
import { readCsv } from './csv.js';
import { decodeText, MAX_BYTES, TOO_LARGE } from './encoding.js';
import { FORMATS, formatOf, isDatasetId } from './formats.js';
import { fetchSplit } from './hub-files.js';
import { parseJsonLines, parseJsonRows } from './json.js';
import { readParquet } from './parquet.js';

async function checkFile(path: string): Promise<void> {
  const file = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    throw new Error(
      /^\w{2,}:\/\//.test(path)
        ? 'only local files and hub ids, such as "owner/name", are read.'
        : 'there is no such file.',
    );
  });
  if (file.isDirectory()) throw new Error('it is a folder. Name one file in it.');
  if (!file.isFile()) throw new Error('it is not a regular file.');
  if (file.size > MAX_BYTES) throw new Error(TOO_LARGE);
}

/** The rows of a file. Without `given`, the file's extension names its format. */
async function readFileRows(path: string, given?: RowFormat): Promise<Row[]> {
  await checkFile(path);
  const format = given ?? formatOf(path);
  if (!format) throw new Error(`its extension names no known format. Set format to one of ${FORMATS.join(', ')}.`);
  if (format === 'parquet') return readParquet(path);
  const text = decodeText(await readFile(path));
  if (text.trim() === '') return [];
  if (format === 'json') return parseJsonRows(text);
  if (format === 'jsonl') return parseJsonLines(text);
  return readCsv(text, path, format === 'tsv' ? '\t' : ',');
}

/** The rows of a local file, or else of a split of the hub dataset with that id. */
export async function readRows(source: string, format: RowFormat | undefined, hub: HubSelection): Promise<Row[]> {
  if (!isDatasetId(source) || existsSync(source)) {
    const [option] = Object.entries(hub).find(([, value]) => value !== undefined) ?? [];
    if (option) throw new Error(`it is a local path, and only a hub id can have a ${option}.`);
    return readFileRows(source, format);
  }
  const files = await fetchSplit(source, hub).catch((cause) => {
    throw new Error(`no file has this path, and ${messageOf(cause)}`, { cause });
  });
  const parts: Row[][] = [];
  for (const { name, path } of files) {
    try {
      parts.push(await readFileRows(path, format));
    } catch (cause) {
      throw new Error(`in ${name}, ${messageOf(cause)}`, { cause });
    }
  }
  return parts.flat();
}
