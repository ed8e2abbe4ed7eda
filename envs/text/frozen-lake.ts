import { markBuiltIn } from '../../src/core/built-in.js';
import { parseOptions, z } from '../../src/core/options.js';
import { Random } from '../../src/core/random.js';
import { foldName } from '../../src/core/text.js';
import type { Row } from '../../src/data/text/dataset.js';
import { TextEnv } from '../../src/llm/rollouts/agents.js';
import type { TextStep } from '../../src/llm/rollouts/contracts.js';
import { csvCell } from './csv-cell.js';

/** The moves in Gymnasium's order, in which the neighbours of a move are at right angles to it. */
const MOVES = ['left', 'down', 'right', 'up'];

const isLake = (rows: string[]): boolean =>
  rows.every((row) => row.length === rows[0].length && /^[SFHG]+$/.test(row)) &&
  /^[^S]*S[^S]*$/.test(rows.join('')) &&
  rows.join('').includes('G');

/** A number or a boolean may also be given as text, as a CSV file has it. */
interface LakeOptions {
  /** The lake's rows, of S (start), F (frozen), H (hole) and G (goal). Without it, a lake is drawn at random. */
  map?: string[] | undefined;
  /** The side of a random lake. Default 4. */
  size?: number | string | undefined;
  /** The chance that a cell of a random lake is frozen. Default 0.8. */
  p?: number | string | undefined;
  /** Whether a move may go sideways. Default false. */
  isSlippery?: boolean | string | undefined;
  /** The seed of a random lake. Defaults to the episode's. */
  seed?: number | string | undefined;
}

/** `LakeOptions`, parsed and with the defaults filled in. */
type LakeSettings = {
  map?: string[] | undefined;
  size: number;
  p: number;
  isSlippery: boolean;
  seed?: number | undefined;
};

const schema = z.strictObject({
  map: z.array(z.string()).refine(isLake, { error: 'must be rows of equal length, of F, H, G and one S' }).optional(),
  size: csvCell(z.int().min(2).max(32)).default(4),
  p: csvCell(z.number().gt(0).max(1)).default(0.8),
  isSlippery: csvCell(z.boolean()).default(false),
  seed: csvCell(z.number()).optional(),
});

/**
 * Draws a lake with the start at the top left and the goal at the bottom right. One path between them is always frozen.
 */
function randomLake(size: number, p: number, random: Random): string[] {
  const cells = Array.from({ length: size * size }, (): string => (random.uniform() < p ? 'F' : 'H'));
  const path = Array.from({ length: 2 * (size - 1) }, (_, i) => (i % 2 ? 1 : size));
  random.shuffle(path);
  let at = 0;
  for (const stride of path) {
    at += stride;
    cells[at] = 'F';
  }
  cells[0] = 'S';
  cells[at] = 'G';
  return Array.from({ length: size }, () => cells.splice(0, size).join(''));
}

/** Gymnasium's FrozenLake, in text. The last direction that a turn names is its move. */
export class FrozenLakeEnv extends TextEnv<Row, LakeSettings> {
  private lake: readonly string[] = [];
  private row = 0;
  private column = 0;
  private random = new Random(0);

  /** A column of the task's row overrides the entry of `args` with the same name. */
  constructor(task: Row, args: LakeOptions = {}) {
    const fromRow = Object.entries(task).flatMap(([column, value]) =>
      Object.keys(schema.shape)
        .filter((name) => foldName(name) === foldName(column))
        .map((name) => [name, value]),
    );
    super(task, parseOptions('FrozenLakeEnv', schema, { ...args, ...Object.fromEntries(fromRow) }));
  }

  override reset(options: { seed: number }): { observation: string } {
    const { size, p, isSlippery, seed = options.seed, map = randomLake(size, p, new Random(seed)) } = this.args;
    this.lake = map;
    this.random = new Random(`${options.seed}/slips`);
    this.row = map.findIndex((row) => row.includes('S'));
    this.column = map[this.row].indexOf('S');
    const rules = `You are P. Reach G, and avoid the holes O.${isSlippery ? ' You may slip sideways.' : ''} Answer up, down, left or right.`;
    return { observation: `${rules}\n${this.picture()}` };
  }

  step(text: string): TextStep {
    const named = text
      .toLowerCase()
      .match(/\b(left|down|right|up)\b/g)
      ?.at(-1);
    if (!named) return { observation: 'Answer up, down, left or right.' };
    const move = MOVES[(MOVES.indexOf(named) + (this.args.isSlippery ? 3 + this.random.integer(3) : 0)) % 4];
    const row = this.row + Number(move === 'down') - Number(move === 'up');
    const column = this.column + Number(move === 'right') - Number(move === 'left');
    if (this.lake[row]?.[column]) Object.assign(this, { row, column });
    const reached = this.lake[this.row][this.column];
    return { observation: this.picture(), reward: Number(reached === 'G'), done: reached === 'G' || reached === 'H' };
  }

  private picture(): string {
    const symbol = (cell: string, row: number, column: number): string =>
      row === this.row && column === this.column ? 'P' : cell.replace(/[SF]/, '_').replace('H', 'O');
    return this.lake
      .map((cells, row) => [...cells].map((cell, column) => symbol(cell, row, column)).join(' '))
      .join('\n');
  }
}

markBuiltIn(import.meta.url, { FrozenLakeEnv });
