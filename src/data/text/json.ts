import { messageOf, parseJson, printable, show } from '../../core/text.js';
import { lineAt } from '../../storage/unicode.js';
import { isRow, type Row } from './columns.js';

/** Parses a whole file, or its line `lineNumber`. An error names the line where that is known. */
function parse(source: string, lineNumber?: number): unknown {
  try {
    return JSON.parse(source);
  } catch (cause) {
    const [text, message] = [source.trimEnd(), messageOf(cause)];
    const stated = /JSON at position (\d+)( \(.*\))?$/.exec(message)?.[1];
    // For an unexpected token, V8 quotes the text around it and gives no position.
    if (stated === undefined && !message.startsWith('Unexpected end')) {
      const subject = lineNumber ? `line ${lineNumber}` : 'it';
      throw new Error(
        `${subject} is not valid JSON: ${printable(message.replace(/ is not valid JSON$/, '').replace(/\s+/g, ' '))}`,
      );
    }
    const position = Number(stated ?? text.length);
    const where = `line ${lineNumber ?? lineAt(text, position)} is not valid JSON`;
    if (position >= text.length) throw new Error(`${where}: it ends in the middle of a value.`);
    throw new Error(`${where}, from ${show(text.slice(position, position + 30))}.`);
  }
}

function checkRow(value: unknown, where: string): Row {
  if (isRow(value)) return value;
  throw new Error(`${where} must be an object, got ${show(value)}.`);
}

const isRowList = (value: unknown): value is Row[] => Array.isArray(value) && value.length > 0 && value.every(isRow);
const hasIntegerKeys = (value: unknown): value is Row =>
  isRow(value) && Object.keys(value).every((key) => /^\d+$/.test(key));

function fromColumns(columns: [name: string, values: unknown[]][]): Row[] {
  const [[firstName, first]] = columns;
  const uneven = columns.find(([, values]) => values.length !== first.length);
  if (uneven) {
    const lengths = `${show(firstName)} has ${first.length} values and ${show(uneven[0])} has ${uneven[1].length}`;
    throw new Error(`its columns differ in length: ${lengths}.`);
  }
  return first.map((_, index) => Object.fromEntries(columns.map(([name, values]) => [name, values[index]])));
}

function fromObject(object: Row): Row[] {
  const entries = Object.entries(object);
  const lists = entries.filter((entry): entry is [string, unknown[]] => Array.isArray(entry[1]));
  const tables = lists.filter(([, values]) => isRowList(values));
  const { columns, data } = object;
  if (hasIntegerKeys(object)) return rowsIn(Object.values(object));
  // The next two cases are pandas' "split" orientation and its default one, "columns".
  if (Array.isArray(columns) && Array.isArray(data) && data.every((cells) => cells?.length === columns.length)) {
    return data.map((cells) => Object.fromEntries(columns.map((name, index) => [name, cells[index]])));
  }
  if (Object.values(object).every(hasIntegerKeys)) {
    const labels = Object.keys(entries[0][1] as Row);
    return fromColumns(entries.map(([name, cells]) => [name, labels.map((label) => (cells as Row)[label])]));
  }
  if (lists.length === 1 && tables.length === 1) return rowsIn(tables[0][1]);
  // Several lists of rows, such as { train, test }, would be mistaken for columns whenever their lengths are equal.
  if (tables.length > 1 && tables.length === lists.length) {
    const names = show(tables.map(([name]) => name));
    throw new Error(`it has several lists of rows, ${names}. Parse it yourself, and give one to new Dataset(rows).`);
  }
  if (lists.length === entries.length) return fromColumns(lists);
  if (tables.length === 1) return rowsIn(tables[0][1]);
  // A JSON Lines file with a single row parses as one object.
  if (entries.some(([, value]) => typeof value === 'string')) return [object];
  throw new Error(`it is neither a list of rows nor an object of columns. Its keys are ${show(Object.keys(object))}.`);
}

function rowsIn(value: unknown): Row[] {
  if (Array.isArray(value)) return value.map((row, index) => checkRow(row, `row ${index + 1}`));
  if (isRow(value)) return fromObject(value);
  throw new Error(`it must hold a list of rows, got ${show(value)}.`);
}

/** The rows of a .json file. Also accepts JSON Lines, which Hugging Face's `to_json` writes under that extension. */
export function parseJsonRows(text: string): Row[] {
  const value = parseJson(text);
  if (value === undefined && isRow(parseJson(text.trimStart().split('\n', 1)[0]))) return parseJsonLines(text);
  return rowsIn(value ?? parse(text));
}

/** The rows of a JSON Lines file. Also accepts one array of rows. */
export function parseJsonLines(text: string): Row[] {
  const whole = text.trimStart().startsWith('[') ? parseJson(text) : undefined;
  if (whole !== undefined) return rowsIn(whole);
  return text.split('\n').flatMap((line, index) => {
    if (line.trim() === '') return [];
    return [checkRow(parse(line, index + 1), `line ${index + 1}`)];
  });
}
