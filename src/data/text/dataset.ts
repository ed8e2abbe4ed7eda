import { count, matching, parseOptions, seedSchema, whole, z } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { show } from '../../core/text.js';
import { columnsOf, findColumn, isRow, noSuchColumn, type Row } from './columns.js';
import { type DatasetLoadOptions, loadRows } from './load.js';

export type { DatasetLoadOptions, Row };

export interface SplitOptions {
  /** The size of the test set: a fraction of the rows if below 1, or else a number of rows. */
  test: number;
  /** The seed of the shuffle. Default 0. */
  seed?: number;
}

const MAX_REPEATED_ROWS = 10_000_000;

const splitSchema = z.strictObject({
  test: matching<number>(
    'a share between 0 and 1, or a number of rows',
    (value) => typeof value === 'number' && value > 0 && (value < 1 || Number.isInteger(value)),
  ),
  seed: seedSchema.default(0),
});

/** Checks a positional argument, so that the error names it. */
function checkArgument(method: string, name: string, schema: z.ZodType<number>, value: unknown): number {
  return parseOptions(`Dataset.${method}`, z.object({ [name]: schema }), { [name]: value })[name];
}

/** Rows of text, held in memory. Every method returns a new dataset, which shares the row objects. */
export class Dataset<R = Row> implements Iterable<R> {
  readonly rows: readonly R[];

  constructor(rows: readonly R[]) {
    if (!Array.isArray(rows)) {
      throw new TypeError(`Dataset: rows must be an array, got ${show(rows)}. Dataset.load reads a file.`);
    }
    this.rows = [...rows];
  }

  /**
   * Reads a JSON, JSON Lines, CSV, TSV or Parquet file, or a dataset on the Hugging Face hub by its id. `R` states the
   * rows' type, and is not checked.
   */
  static async load<R = Row>(path: string | URL, options: DatasetLoadOptions = {}): Promise<Dataset<R>> {
    return new Dataset((await loadRows(path, options)) as R[]);
  }

  get length(): number {
    return this.rows.length;
  }

  [Symbol.iterator](): Iterator<R> {
    return this.rows[Symbol.iterator]();
  }

  map<T>(change: (row: R, index: number) => T): Dataset<T> {
    return new Dataset(this.rows.map((row, index) => change(row, index)));
  }

  filter(keep: (row: R, index: number) => unknown): Dataset<R> {
    return new Dataset(this.rows.filter((row, index) => keep(row, index)));
  }

  /** Repeats all the rows `times` times. Split first, or the test set will hold copies of training rows. */
  repeat(times: number): Dataset<R> {
    const most = Math.max(1, Math.floor(MAX_REPEATED_ROWS / Math.max(1, this.length)));
    const length = this.length * checkArgument('repeat', 'times', count.max(most), times);
    return new Dataset(Array.from({ length }, (_, index) => this.rows[index % this.length]));
  }

  /** The rows in an order that depends only on the seed and their number. */
  shuffle(seed = 0): Dataset<R> {
    const rows = [...this.rows];
    stream(checkArgument('shuffle', 'seed', seedSchema, seed), 'dataset').shuffle(rows);
    return new Dataset(rows);
  }

  /** The first rows, or all of them if there are fewer. */
  take(rows: number): Dataset<R> {
    return new Dataset(this.rows.slice(0, checkArgument('take', 'rows', whole, rows)));
  }

  /** Shuffles the rows and divides them in two. A bare number stands for `{ test }`. */
  split(options: number | SplitOptions): { train: Dataset<R>; test: Dataset<R> } {
    const given = typeof options === 'number' ? { test: options } : options;
    const { test, seed } = parseOptions('Dataset.split', splitSchema, given);
    const testRows = test < 1 ? Math.max(1, Math.round(test * this.length)) : test;
    if (testRows >= this.length) {
      throw new RangeError(`Dataset.split: a test part of ${test} leaves none of the ${this.length} rows to train on.`);
    }
    const { rows } = this.shuffle(seed);
    return { train: new Dataset(rows.slice(testRows)), test: new Dataset(rows.slice(0, testRows)) };
  }
}

function listOf(owner: string, dataset: unknown): readonly unknown[] {
  if (dataset instanceof Dataset) return dataset.rows;
  if (Array.isArray(dataset)) return dataset;
  let advice = '';
  if (dataset instanceof Promise) advice = ' Await it first.';
  if (typeof dataset === 'string' || dataset instanceof URL) advice = ' Read a file with await Dataset.load(path).';
  throw new TypeError(`${owner}: the dataset must be an array of rows or a Dataset, got ${show(dataset)}.${advice}`);
}

/**
 * The rows of an array or a Dataset, each with a value in every required column. A column that differs from a required
 * one only in case or separators, such as `Question`, is also given under the required name.
 * The required columns may depend on the row. `owner` starts the error messages.
 * @internal
 */
export function rowsOf(
  owner: string,
  dataset: unknown,
  required: readonly string[] | ((row: Row) => readonly string[]),
): readonly Row[] {
  const requiredOf = typeof required === 'function' ? required : () => required;
  const rows = listOf(owner, dataset);
  if (rows.length === 0) throw new TypeError(`${owner}: the dataset is empty.`);
  return Array.from(rows, (given, index) => {
    const where = `${owner}: row ${index + 1} of ${rows.length}`;
    if (!isRow(given) || given instanceof Promise) {
      throw new TypeError(`${where} must be an object with ${requiredOf({}).join(', ')}, got ${show(given)}.`);
    }
    let row = given;
    for (const name of requiredOf(given)) {
      const column = findColumn(name, Object.keys(row));
      if (column === undefined) {
        const mapping = `Dataset.load(path, { columns: { ${name}: 'its name in the file' } })`;
        throw new TypeError(
          `${where} ${noSuchColumn(name, columnsOf([given]))} Rename one with ${mapping}, or with dataset.map.`,
        );
      }
      if (row[column] === null || row[column] === undefined) {
        const filter = `dataset.filter((row) => row[${show(column)}] != null)`;
        throw new TypeError(`${where} has ${row[column]} in the column "${column}". Drop such rows with ${filter}.`);
      }
      if (column !== name) row = { ...row, [name]: row[column] };
    }
    return row;
  });
}
