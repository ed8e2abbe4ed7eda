import { parseOptions, pathSchema, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { datasetFiles } from '../dataset-files.js';
import type { RowFormat } from '../types.js';
import { type Row, renameColumns } from './columns.js';
import { FORMATS } from './formats.js';

export interface DatasetLoadOptions {
  /**
   * Renames columns. Maps each new name to the file's column, as in `{ question: 'problem' }`. Other columns are kept.
   */
  columns?: Readonly<Record<string, string>>;
  /** The file's format. By default its extension decides. */
  format?: RowFormat;
  /** For a hub id: the subset, where the dataset has several. */
  config?: string;
  /** For a hub id. Default `'train'`, or the only split. */
  split?: string;
  /** For a hub id: a branch, tag or commit. Default `'main'`. */
  revision?: string;
}

const schema = z.strictObject({
  columns: z.record(z.string(), z.string()).optional(),
  format: z.enum(FORMATS).optional(),
  config: z.string().min(1).optional(),
  split: z.string().min(1).optional(),
  revision: z.string().min(1).optional(),
});

/** The rows of a file or a hub dataset. The readers' errors complete the sentence "cannot read FILE: ...". */
export async function loadRows(source: string | URL, options: DatasetLoadOptions): Promise<Row[]> {
  const { path } = parseOptions('Dataset.load', z.object({ path: pathSchema }), { path: source });
  const { columns, format, ...hub } = parseOptions('Dataset.load', schema, options);
  try {
    const rows = await datasetFiles.get().readRows(path, format, hub);
    if (rows.length === 0) throw new Error('it has no rows.');
    return columns ? renameColumns(rows, columns) : rows;
  } catch (cause) {
    throw new Error(`Dataset.load: cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
