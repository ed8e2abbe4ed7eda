// The rules of Connect Four, with the observations of ConnectFour-v0, which the bot was trained on.
export const ROWS = 6;
export const COLUMNS = 7;
const CELLS = ROWS * COLUMNS;

/** Every line of four cells. Cells count row by row from the top. */
const LINES = Array.from({ length: CELLS }, (_, cell) => cell).flatMap((cell) =>
  [
    [0, 1],
    [1, 0],
    [1, 1],
    [1, -1],
  ].flatMap(([down, right]) => {
    const [lastRow, lastColumn] = [Math.floor(cell / COLUMNS) + 3 * down, (cell % COLUMNS) + 3 * right];
    const fits = lastRow < ROWS && lastColumn >= 0 && lastColumn < COLUMNS;
    return fits ? [[0, 1, 2, 3].map((i) => cell + i * (down * COLUMNS + right))] : [];
  }),
);
const LINES_THROUGH = Array.from({ length: CELLS }, (_, cell) => LINES.filter((line) => line.includes(cell)));

export class ConnectFour {
  players = 2;
  /** The player who holds each cell, or -1. */
  cells = new Array(CELLS).fill(-1);
  moves = 0;
  /** The cell that was taken last, or -1. */
  last = -1;

  /** The lines that the last move completed. */
  winningLines() {
    const { cells, last } = this;
    return last < 0 ? [] : LINES_THROUGH[last].filter((line) => line.every((cell) => cells[cell] === cells[last]));
  }

  /** The observation has a flag for each cell of the player to move, and then for each of the opponent's. */
  turn() {
    const { cells, moves } = this;
    const player = moves % 2;
    const observation = new Array(2 * CELLS).fill(0);
    for (let cell = 0; cell < CELLS; cell++)
      if (cells[cell] >= 0) observation[cells[cell] === player ? cell : CELLS + cell] = 1;
    const isWon = this.winningLines().length > 0;
    return {
      player,
      observation,
      rewards: isWon ? (player === 0 ? [-1, 1] : [1, -1]) : [0, 0],
      terminated: isWon || moves === CELLS,
      info: { actionMask: cells.slice(0, COLUMNS).map((holder) => holder < 0) },
    };
  }

  /** @param {number} column */
  step(column) {
    let cell = column;
    while (this.cells[cell + COLUMNS] === -1) cell += COLUMNS;
    this.cells[cell] = this.moves++ % 2;
    this.last = cell;
    return this.turn();
  }

  getState() {
    return { cells: [...this.cells], moves: this.moves, last: this.last };
  }

  /** @param {ReturnType<ConnectFour['getState']>} state */
  setState(state) {
    Object.assign(this, state, { cells: [...state.cells] });
  }
}
