import { isRecord } from '../../core/options.js';
import { foldName, show, suggest } from '../../core/text.js';

export type Row = Record<string, unknown>;

const LISTED_COLUMNS = 20;

export function isRow(value: unknown): value is Row {
  return isRecord(value) && !Array.isArray(value);
}

/** Every column that any row has, in order of first appearance. */
export function columnsOf(rows: readonly Row[]): string[] {
  const names = new Set<string>();
  for (const row of rows) for (const name of Object.keys(row)) names.add(name);
  return [...names];
}

/** The column of that name, or else the only one that differs from it just in case and separators. */
export function findColumn(name: string, columns: readonly string[]): string | undefined {
  if (columns.includes(name)) return name;
  const alike = columns.filter((column) => foldName(column) === foldName(name));
  return alike.length === 1 ? alike[0] : undefined;
}

/** The end of an error message about a missing column. The caller puts the row or the file before it. */
export function noSuchColumn(name: string, columns: readonly string[]): string {
  if (columns.length === 0) return `has no column "${name}", nor any other.`;
  const more = columns.length > LISTED_COLUMNS ? ` and ${columns.length - LISTED_COLUMNS} more` : '';
  const listed = columns.slice(0, LISTED_COLUMNS).map(show).join(', ');
  // A column's name can be a whole paragraph, or hold terminal control codes. Such a name is never suggested.
  const suggestible = columns.filter((column) => /^\P{C}{1,60}$/u.test(column));
  const hint = suggest(name, suggestible);
  return `has no column "${name}". Its columns are ${listed}${more}.${hint.endsWith('?') ? ` ${hint}` : ''}`;
}

/**
 * Renames columns. `mapping` goes from the wanted name to the present one, and replaces a column of the wanted name.
 */
export function renameColumns(rows: Row[], mapping: Readonly<Record<string, string>>): Row[] {
  const columns = columnsOf(rows);
  const pairs = Object.entries(mapping).map(([wanted, given]) => {
    const column = findColumn(given, columns);
    if (column !== undefined) return [wanted, column];
    const reversed = columns.includes(wanted) ? ` The wanted name comes first: { ${given}: ${show(wanted)} }.` : '';
    throw new Error(`it ${noSuchColumn(given, columns)}${reversed}`);
  });
  const replaced = new Set(pairs.flat());
  // Unlike an assignment, `fromEntries` makes `__proto__` an ordinary key.
  return rows.map((row) =>
    Object.fromEntries([
      ...pairs.filter(([, column]) => Object.hasOwn(row, column)).map(([wanted, column]) => [wanted, row[column]]),
      ...Object.entries(row).filter(([name]) => !replaced.has(name)),
    ]),
  );
}
