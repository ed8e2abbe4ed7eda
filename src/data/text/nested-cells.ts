// Lists and objects that a table's format has changed: written as text in CSV, or filled with nulls in Parquet.
import { parseJson } from '../../core/text.js';
import { isRow } from './columns.js';

/** The objects inside Parquet cells. Each has every field that any object of its column has, as null if it lacked it. */
export const parquetStructs = new WeakSet<object>();

/** A value without the null fields of its Parquet structs, or with `all`, without those of any of its objects. */
export function withoutNullFields(value: unknown, all: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNullFields(item, all));
  if (!isRow(value)) return value;
  const isFilled = all || parquetStructs.has(value);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, field]) => !(isFilled && field === null))
      .map(([name, field]) => [name, withoutNullFields(field, all)]),
  );
}

const PYTHON_TOKEN =
  /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|array\(|(?:,\s*dtype=[^)]*)?\)|\d+\.(?!\d)|[\w.+-]+|\S/g;
const PYTHON_ESCAPE = /\\(?:x([\da-f]{2})|u([\da-f]{4})|U([\da-f]{8})|(.))/g;
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
const CONSTANTS = new Map(Object.entries({ None: 'null', True: 'true', False: 'false' }));

/** Rewrites Python's `repr` of lists and dicts as JSON. It also takes NumPy's arrays, which may have no commas. */
function pythonToJson(text: string): string {
  const tokens = (text.match(PYTHON_TOKEN) ?? []).filter((token) => token !== 'array(' && !token.endsWith(')'));
  return tokens
    .map((token, i) => {
      if (token === '{' && tokens[i - 1] === '}') return ',{';
      if (!/^['"]./.test(token)) return CONSTANTS.get(token) ?? token.replace(/^(-?\d+)\.$/, '$1');
      const content = token.slice(1, -1).replace(PYTHON_ESCAPE, (_, x, u, wide, other: string | undefined) => {
        if (other !== undefined) return ESCAPED[other] ?? other;
        return String.fromCodePoint(Math.min(0x10ffff, Number.parseInt(x ?? u ?? wide, 16)));
      });
      return JSON.stringify(content);
    })
    .join(' ');
}

/** The list or object that a cell's text spells, in JSON or as pandas writes it. Any other cell is returned as it is. */
export function parseNested(cell: unknown): unknown {
  if (typeof cell !== 'string' || !/^\s*[[{]/.test(cell)) return cell;
  return parseJson(cell) ?? parseJson(pythonToJson(cell)) ?? cell;
}
