import type { RowFormat } from '../types.js';

export const FORMATS: readonly RowFormat[] = ['json', 'jsonl', 'csv', 'tsv', 'parquet'];

const EXTENSIONS = new Map<string, RowFormat>([
  ...FORMATS.map((format) => [format, format] as const),
  ['ndjson', 'jsonl'],
  ['jsonlines', 'jsonl'],
  ['tab', 'tsv'],
  ['pq', 'parquet'],
]);

/** The format that a file's extension names. */
export function formatOf(path: string): RowFormat | undefined {
  return EXTENSIONS.get(/\.(\w+?)(\.gz)?$/.exec(path.trim().toLowerCase())?.[1] ?? '');
}

/** Whether a name has the form of a hub id, `owner/name`. One that ends like a data file is a path. */
export function isDatasetId(source: string): boolean {
  return /^(?!.*(--|\.\.))\w[\w.-]*\/\w[\w.-]*$/.test(source) && !formatOf(source);
}
