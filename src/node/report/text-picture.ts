// Draws text frames as pixels, on a grid of characters as in a terminal.
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { warnOnce } from '../../core/warn.js';
import { readRegularFile } from '../../storage/files.js';
import { PACKAGE } from '../../storage/package.js';
import type { Pixels } from '../../tracking/report/png.js';

/** `offset` is the number of blank rows above the glyph. */
type Glyphs = Record<string, { offset: number; pixels: number[][] } | undefined>;

interface Cell {
  character: string;
  isHighlighted: boolean;
}

const [CELL_WIDTH, CELL_HEIGHT] = [7, 11];
const [MAX_COLUMNS, MAX_ROWS] = [120, 60];
/** Small boards are enlarged towards this many pixels a side. */
const [WANTED_SIDE, MAX_SCALE] = [400, 6];
const [DARK, LIGHT] = [24, 240];
// biome-ignore lint/suspicious/noControlCharactersInRegex: ANSI's colour codes start with the escape character.
const COLOR_CODE = /\x1b\[([\d;]*)m/;

/** Text with an ANSI background colour is highlighted, since some environments mark the agent by nothing else. */
function cellsOf(text: string): Cell[][] {
  const rows: Cell[][] = [[]];
  let isHighlighted = false;
  for (const [index, part] of text.trimEnd().split(COLOR_CODE).entries()) {
    if (index % 2 === 1) isHighlighted = /(^|;)(7|4[0-8]|10[0-7])(;|$)/.test(part);
    else
      for (const character of stripVTControlCharacters(part).replaceAll('\r', '').replaceAll('\t', '    ')) {
        if (character === '\n') rows.push([]);
        else rows[rows.length - 1].push({ character, isHighlighted });
      }
  }
  if (rows.length > MAX_ROWS || rows.some((row) => row.length > MAX_COLUMNS))
    warnOnce(`a GIF shows only the first ${MAX_ROWS} lines and ${MAX_COLUMNS} columns of a frame of text`);
  return rows.slice(0, MAX_ROWS).map((row) => row.slice(0, MAX_COLUMNS));
}

function glyphOf(glyphs: Glyphs, character: string): NonNullable<Glyphs[string]> {
  if (!glyphs[character]) warnOnce('a GIF draws only ASCII text. Other characters are shown as ?');
  return glyphs[character] ?? glyphOf(glyphs, '?');
}

/** Pictures of one size, which the largest of the texts fits. */
export async function drawTexts(texts: readonly string[]): Promise<Pixels[]> {
  const font = await readRegularFile('the built font', join(PACKAGE, 'report', 'font.json'));
  const { glyphs }: { glyphs: Glyphs } = JSON.parse(String(font));
  const grids = texts.map(cellsOf);
  // There is a margin of one cell on each side.
  const columns = 2 + Math.max(1, ...grids.flat().map((row) => row.length));
  const rows = 2 + Math.max(...grids.map((grid) => grid.length));
  const fitting = Math.floor(WANTED_SIDE / Math.max(columns * CELL_WIDTH, rows * CELL_HEIGHT));
  const scale = Math.min(MAX_SCALE, Math.max(1, fitting));
  const [width, height] = [columns * CELL_WIDTH * scale, rows * CELL_HEIGHT * scale];
  return grids.map((grid) => {
    const data = new Uint8ClampedArray(4 * width * height);
    const fill = (left: number, top: number, across: number, down: number, shade: number): void => {
      for (let y = top * scale; y < (top + down) * scale; y++)
        data.fill(shade, 4 * (y * width + left * scale), 4 * (y * width + (left + across) * scale));
    };
    data.fill(DARK);
    for (const [row, cells] of grid.entries())
      for (const [column, { character, isHighlighted }] of cells.entries()) {
        const [left, top] = [(column + 1) * CELL_WIDTH, (row + 1) * CELL_HEIGHT];
        if (isHighlighted) fill(left, top, CELL_WIDTH, CELL_HEIGHT, LIGHT);
        const { offset, pixels } = glyphOf(glyphs, character);
        const indent = Math.floor((CELL_WIDTH - (pixels[0]?.length ?? 0)) / 2);
        for (const [y, line] of pixels.entries())
          for (const [x, isSet] of line.entries())
            if (isSet) fill(left + indent + x, top + 1 + offset + y, 1, 1, isHighlighted ? DARK : LIGHT);
      }
    for (let alpha = 3; alpha < data.length; alpha += 4) data[alpha] = 255;
    return { width, height, data };
  });
}
