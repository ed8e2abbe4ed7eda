// Tic-tac-toe and Connect Four: two players place marks on a grid, and the first to complete a line wins.
import { parseOptions, z } from '../../src/core/options.js';
import { show } from '../../src/core/text.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import type { TurnEnv, TurnResult } from '../../src/env/turn-env.js';

const DIRECTIONS = [
  [0, 1],
  [1, 0],
  [1, 1],
  [1, -1],
];

interface Rules {
  name: string;
  rows: number;
  columns: number;
  line: number;
  /** Whether a move names a column, and its mark falls to the lowest free cell. Otherwise it names a cell. */
  gravity: boolean;
}

/** Observes a flag for each cell that the player to move holds, row by row from the top, and then the opponent's. */
class InARow implements TurnEnv<Float32Array, number> {
  readonly players = 2;
  readonly observationSpace: Box;
  readonly actionSpace: Discrete;
  /** 0 for a free cell, or its player plus 1. */
  private readonly cells: Uint8Array;
  private moves = 0;
  private isOver = false;
  private readonly mask: Uint8Array;
  private readonly result: TurnResult<Float32Array> & { rewards: number[] };

  constructor(
    private readonly rules: Rules,
    options: unknown,
  ) {
    parseOptions(`${rules.name} options`, z.strictObject({}), options ?? {});
    const size = rules.rows * rules.columns;
    this.observationSpace = new Box({ low: 0, high: 1, shape: [2, rules.rows, rules.columns] });
    this.actionSpace = new Discrete(rules.gravity ? rules.columns : size);
    this.cells = new Uint8Array(size);
    this.mask = new Uint8Array(this.actionSpace.n);
    const observation = new Float32Array(2 * size);
    const info = { actionMask: this.mask };
    this.result = { player: 0, observation, rewards: [0, 0], terminated: false, truncated: false, info };
  }

  reset(): TurnResult<Float32Array> {
    this.cells.fill(0);
    this.moves = 0;
    this.isOver = false;
    return this.observe();
  }

  step(action: number): TurnResult<Float32Array> {
    const { cells, rules } = this;
    if (this.isOver) throw new Error(`${rules.name}: the game is over. Call reset()`);
    if (!Number.isInteger(action) || action >= this.actionSpace.n || cells[action] !== 0)
      throw new RangeError(`${rules.name}: ${show(action)} is not a legal move`);
    let cell = action;
    while (rules.gravity && cell + rules.columns < cells.length && cells[cell + rules.columns] === 0)
      cell += rules.columns;
    const player = this.moves++ % 2;
    cells[cell] = player + 1;
    const hasWon = this.completesLine(cell);
    this.isOver = hasWon || this.moves === cells.length;
    const result = this.observe();
    if (hasWon) result.rewards.fill(-1)[player] = 1;
    return result;
  }

  getState(): unknown {
    return { cells: this.cells.slice(), moves: this.moves, isOver: this.isOver };
  }

  setState(state: unknown): void {
    const { cells, moves, isOver } = state as { cells: Uint8Array; moves: number; isOver: boolean };
    this.cells.set(cells);
    this.moves = moves;
    this.isOver = isOver;
  }

  /** X moves first. The numbers are the moves: free cells, or with gravity the columns. */
  render(): string {
    const { rows, columns, gravity } = this.rules;
    const marks = Array.from(this.cells, (mark, cell) => [gravity ? '.' : cell, 'X', 'O'][mark]);
    const lines = Array.from({ length: rows }, (_, row) => marks.slice(row * columns, (row + 1) * columns));
    return [...lines, ...(gravity ? [[...this.mask.keys()]] : [])].map((line) => line.join(' ')).join('\n');
  }

  private completesLine(cell: number): boolean {
    const { rows, columns, line } = this.rules;
    for (const [down, right] of DIRECTIONS) {
      let length = 1;
      for (let sign = -1; sign <= 1; sign += 2) {
        let row = Math.floor(cell / columns) + sign * down;
        let column = (cell % columns) + sign * right;
        for (; row >= 0 && row < rows && column >= 0 && column < columns; row += sign * down, column += sign * right) {
          if (this.cells[row * columns + column] !== this.cells[cell]) break;
          length++;
        }
      }
      if (length >= line) return true;
    }
    return false;
  }

  private observe(): InARow['result'] {
    const { cells, mask, result } = this;
    const own = (this.moves % 2) + 1;
    for (let cell = 0; cell < cells.length; cell++) {
      result.observation[cell] = cells[cell] === own ? 1 : 0;
      result.observation[cells.length + cell] = cells[cell] === 3 - own ? 1 : 0;
    }
    for (let move = 0; move < mask.length; move++) mask[move] = cells[move] === 0 && !this.isOver ? 1 : 0;
    result.player = own - 1;
    result.terminated = this.isOver;
    result.rewards[0] = result.rewards[1] = 0;
    return result;
  }
}

export class TicTacToe extends InARow {
  constructor(options?: object) {
    super({ name: 'TicTacToe-v0', rows: 3, columns: 3, line: 3, gravity: false }, options);
  }
}

export class ConnectFour extends InARow {
  constructor(options?: object) {
    super({ name: 'ConnectFour-v0', rows: 6, columns: 7, line: 4, gravity: true }, options);
  }
}
