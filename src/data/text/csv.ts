import type { parse as parseCsv } from 'csv-parse/sync';
import { show } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Row } from './columns.js';

type Parse = typeof parseCsv;

/** A CSV record that is not blank. */
interface CsvRecord {
  /** The line of the file on which the record starts, from 1. */
  number: number;
  cells: string[];
  /** The number of cells up to the last non-empty one. Spreadsheets pad every line to the width of the widest. */
  width: number;
  afterBlank: boolean;
}

interface Dialect {
  delimiter: string;
  ltrim?: boolean;
}

const DELIMITERS = [',', ';', '\t', '|'];
/** How many records are looked at to find the delimiter and the header. */
const SAMPLE_RECORDS = 100;
const QUOTING_ADVICE = 'Put the cell in double quotes, and double the quotes inside it.';

/** Parses up to `to` records. Stops at the first quoting error, and gives its line. */
function scan(parse: Parse, text: string, dialect: Dialect, to = -1): { lines: CsvRecord[]; badQuoteLine?: number } {
  const options = { ...dialect, record_delimiter: '\n', relax_column_count: true };
  const lines: CsvRecord[] = [];
  let [number, afterBlank] = [1, false];
  function add(record: unknown): null {
    const { record: cells, raw } = record as { record: string[]; raw: string };
    const breaks = cells.reduce((sum, cell) => sum + cell.split('\n').length - 1, 0);
    // A stray quote within one line is kept as text. Across lines it would merge rows, so such a record is parsed
    // strictly.
    if (breaks > 0) parse(raw, options);
    const width = cells.findLastIndex((cell) => cell.trim() !== '') + 1;
    if (width > 0) lines.push({ number, cells, width, afterBlank });
    afterBlank = width === 0;
    number += 1 + breaks;
    return null;
  }
  try {
    parse(text, { ...options, to, relax_quotes: true, raw: true, on_record: add });
    return { lines };
  } catch {
    return { lines, badQuoteLine: number };
  }
}

/** The most frequent of some numbers, the largest if there is a tie, and its share of them. */
function mostFrequent(values: number[]): { value: number; share: number } {
  const shares = values.map((value) => ({
    value,
    share: values.filter((other) => other === value).length / values.length,
  }));
  return shares.sort((a, b) => b.share - a.share || b.value - a.value)[0] ?? { value: 0, share: 0 };
}

/** The delimiter that splits the most lines into the same number of cells. A tie goes to `defaultDelimiter`. */
function findDelimiter(parse: Parse, text: string, defaultDelimiter: string): string {
  const scores = [...new Set([defaultDelimiter, ...DELIMITERS])].map((delimiter) => {
    const counts = scan(parse, text, { delimiter }, SAMPLE_RECORDS).lines.map(({ cells }) => cells.length);
    const { value, share } = mostFrequent(counts);
    // A delimiter that splits the first line gets a small bonus: that line is likely the header, even if the rows are
    // ragged.
    return { delimiter, score: (value > 1 ? share : 0) + (counts[0] > 1 ? 0.01 : 0) };
  });
  return scores.sort((a, b) => b.score - a.score)[0].delimiter;
}

/**
 * The header's index. Narrower lines above the table are a title if each is one cell, or if a blank line follows them.
 */
function findHeader(lines: CsvRecord[]): number {
  const { value: width } = mostFrequent(lines.map((line) => line.width));
  const firstWide = lines.findIndex((line) => line.width >= width);
  if (lines[firstWide].afterBlank && !lines[firstWide + 1]?.afterBlank && lines[firstWide - 1]?.width !== width)
    return firstWide;
  return width > 1 ? lines.findIndex((line) => line.width > 1) : 0;
}

function toRows(header: CsvRecord, body: CsvRecord[], delimiter: string): Row[] {
  const names = header.cells.map((cell) => cell.trim());
  const isFilled = (index: number) => body.some(({ cells }) => cells[index]?.trim());
  // A column with values but no name is kept, since pandas writes its index that way.
  const columns = names
    .slice(0, header.width)
    .flatMap((name, index) => (name || isFilled(index) ? [{ name: name || `column${index + 1}`, index }] : []));
  const seen = new Set<string>();
  const duplicate = columns.find(({ name }) => seen.size === seen.add(name).size);
  if (duplicate) throw new Error(`the header on line ${header.number} has ${show(duplicate.name)} twice.`);

  // Concatenating files repeats the header.
  const isHeader = ({ cells }: CsvRecord) =>
    header.width > 1 && cells.every((cell, index) => cell.trim() === names[index]);
  return body
    .filter((line) => !isHeader(line))
    .map(({ number, cells, width }) => {
      if (width <= header.width && cells.length >= header.width) {
        return Object.fromEntries(columns.map(({ name, index }) => [name, cells[index]]));
      }
      const found = Math.max(width, Math.min(cells.length, header.width));
      throw new Error(
        `line ${number} has ${found} ${found === 1 ? 'cell' : 'cells'}, and the header on line ${header.number} has ` +
          `${header.width}. A cell that holds ${show(delimiter)} or a line break must be in double quotes.`,
      );
    });
}

/** Parses CSV into rows of strings. `defaultDelimiter` is the delimiter that the extension suggests. */
export async function readCsv(source: string, path: string, defaultDelimiter: string): Promise<Row[]> {
  const { parse } = await import('csv-parse/sync');
  // Excel states the delimiter in a first line such as "sep=;". That line is left blank, so that line numbers stay
  // right.
  const stated = /^"?sep=([^"\n])"?(?=\n)/i.exec(source);
  const text = source.slice(stated?.[0].length);
  const delimiter = stated?.[1] ?? findDelimiter(parse, text, defaultDelimiter);

  const sample = scan(parse, text, { delimiter }, SAMPLE_RECORDS).lines;
  const start = sample.length > 0 ? findHeader(sample) : 0;
  // Spaces after the header's delimiters show that such spaces in the rows are padding too.
  const laterNames = sample[start]?.cells.slice(1) ?? [];
  const ltrim = laterNames.length > 0 && laterNames.every((cell) => cell.startsWith(' '));

  const { lines, badQuoteLine } = scan(parse, text, { delimiter, ltrim });
  if (badQuoteLine)
    throw new Error(`a quote on line ${badQuoteLine} is not closed at the end of its cell. ${QUOTING_ADVICE}`);
  if (lines.length <= start) return [];
  const rows = toRows(lines[start], lines.slice(start + 1), delimiter);
  if (start > 0) warn(`${path}: line ${lines[start].number} is taken as the header, and the text above it is skipped.`);
  return rows;
}
