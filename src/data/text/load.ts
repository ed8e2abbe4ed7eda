import { readFile, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { parseOptions, pathSchema, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { type Row, renameColumns } from './columns.js';
import { readCsv } from './csv.js';
import { decodeText, MAX_BYTES, TOO_LARGE } from './encoding.js';
import { readJson, readJsonLines } from './json.js';
import { readParquet } from './parquet.js';

const FORMATS = ['json', 'jsonl', 'csv', 'tsv', 'parquet'] as const;
type Format = (typeof FORMATS)[number];

export interface DatasetLoadOptions {
  /** From the wanted name to the file's column, as in `{ question: 'problem' }`. Other columns are kept. */
  columns?: Readonly<Record<string, string>>;
  /** Default: by the file's extension. */
  format?: Format;
}

const schema = z.strictObject({
  columns: z.record(z.string(), z.string()).optional(),
  format: z.enum(FORMATS).optional(),
});

const EXTENSIONS = new Map<string, Format>([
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

async function read(path: string, given?: Format): Promise<Row[]> {
  await checkFile(path);
  const format = given ?? EXTENSIONS.get(extname(path.trim().toLowerCase().replace(/\.gz$/, '')));
  if (!format) throw new Error(`its extension names no known format. Set format to one of ${FORMATS.join(', ')}.`);
  if (format === 'parquet') return readParquet(path);
  const text = decodeText(await readFile(path));
  if (text.trim() === '') return [];
  if (format === 'json') return readJson(text);
  if (format === 'jsonl') return readJsonLines(text);
  return readCsv(text, path, format === 'tsv' ? '\t' : ',');
}

/** The rows of a file. The readers' errors complete the sentence "cannot read FILE: ...". */
export async function loadRows(source: string | URL, options: DatasetLoadOptions): Promise<Row[]> {
  const { path } = parseOptions('Dataset.load', z.object({ path: pathSchema }), { path: source });
  const { columns, format } = parseOptions('Dataset.load', schema, options);
  try {
    const rows = await read(path, format);
    if (rows.length === 0) throw new Error('it has no rows.');
    return columns ? renameColumns(rows, columns) : rows;
  } catch (cause) {
    throw new Error(`Dataset.load: cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
