import type { parse as parseCsv } from 'csv-parse/sync';
import { show } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { Row } from './columns.js';

type Parse = typeof parseCsv;

/** A record that is not blank. */
interface Line {
  number: number;
  cells: string[];
  /** The cells up to the last that is filled. Spreadsheets pad every line to the widest. */
  width: number;
  afterBlank: boolean;
}

interface Dialect {
  delimiter: string;
  ltrim?: boolean;
}

const DELIMITERS = [',', ';', '\t', '|'];
/** How many records are looked at to find the delimiter and the header. */
const SAMPLE = 100;
const QUOTING = 'Put the cell in double quotes, and double the quotes inside it.';

/** The records up to the first fault in quoting, and that fault's line. */
function scan(parse: Parse, text: string, dialect: Dialect, to = -1): { lines: Line[]; fault?: number } {
  const options = { ...dialect, record_delimiter: '\n', relax_column_count: true };
  const lines: Line[] = [];
  let [number, afterBlank] = [1, false];
  function add(record: unknown): null {
    const { record: cells, raw } = record as { record: string[]; raw: string };
    const breaks = cells.reduce((sum, cell) => sum + cell.split('\n').length - 1, 0);
    // A stray quote is text within one line. Across lines it would swallow rows, so there the rules are strict.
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
    return { lines, fault: number };
  }
}

/** The most frequent of some numbers, the largest if there is a tie, and its share of them. */
function commonest(values: number[]): { value: number; share: number } {
  const shares = values.map((value) => ({
    value,
    share: values.filter((other) => other === value).length / values.length,
  }));
  return shares.sort((a, b) => b.share - a.share || b.value - a.value)[0] ?? { value: 0, share: 0 };
}

/** The delimiter that cuts the most lines into the same number of cells. A tie goes to `usual`. */
function findDelimiter(parse: Parse, text: string, usual: string): string {
  const scores = [...new Set([usual, ...DELIMITERS])].map((delimiter) => {
    const counts = scan(parse, text, { delimiter }, SAMPLE).lines.map(({ cells }) => cells.length);
    const { value, share } = commonest(counts);
    // A first line that it divides is likely the header, even if the rows are ragged.
    return { delimiter, score: (value > 1 ? share : 0) + (counts[0] > 1 ? 0.01 : 0) };
  });
  return scores.sort((a, b) => b.score - a.score)[0].delimiter;
}

/** Lines that are narrower than the table are a title if each is one cell, or if a blank line sets them apart. */
function findHeader(lines: Line[]): number {
  const { value: width } = commonest(lines.map((line) => line.width));
  const wide = lines.findIndex((line) => line.width >= width);
  if (lines[wide].afterBlank && !lines[wide + 1]?.afterBlank && lines[wide - 1]?.width !== width) return wide;
  return width > 1 ? lines.findIndex((line) => line.width > 1) : 0;
}

function toRows(header: Line, body: Line[], delimiter: string): Row[] {
  const named = header.cells.map((cell) => cell.trim());
  const isFilled = (index: number) => body.some(({ cells }) => cells[index]?.trim());
  // pandas writes its index under no name.
  const columns = named
    .slice(0, header.width)
    .flatMap((name, index) => (name || isFilled(index) ? [{ name: name || `column${index + 1}`, index }] : []));
  const seen = new Set<string>();
  const twice = columns.find(({ name }) => seen.size === seen.add(name).size);
  if (twice) throw new Error(`the header on line ${header.number} has ${show(twice.name)} twice.`);

  // Joining files repeats the header.
  const isHeader = ({ cells }: Line) => header.width > 1 && cells.every((cell, index) => cell.trim() === named[index]);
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

/** Rows of strings. `usual` is the delimiter that the extension suggests. */
export async function readCsv(source: string, path: string, usual: string): Promise<Row[]> {
  const { parse } = await import('csv-parse/sync');
  // Excel's way to state the delimiter. Its line stays, blank, so that the others keep their numbers.
  const stated = /^"?sep=([^"\n])"?(?=\n)/i.exec(source);
  const text = source.slice(stated?.[0].length);
  const delimiter = stated?.[1] ?? findDelimiter(parse, text, usual);

  const sample = scan(parse, text, { delimiter }, SAMPLE).lines;
  const start = sample.length > 0 ? findHeader(sample) : 0;
  // Spaces after the header's delimiters show that those in the rows are layout too.
  const later = sample[start]?.cells.slice(1) ?? [];
  const ltrim = later.length > 0 && later.every((cell) => cell.startsWith(' '));

  const { lines, fault } = scan(parse, text, { delimiter, ltrim });
  if (fault) throw new Error(`a quote on line ${fault} is not closed at the end of its cell. ${QUOTING}`);
  if (lines.length <= start) return [];
  const rows = toRows(lines[start], lines.slice(start + 1), delimiter);
  if (start > 0) warn(`${path}: line ${lines[start].number} is taken as the header, and the text above it is skipped.`);
  return rows;
}
