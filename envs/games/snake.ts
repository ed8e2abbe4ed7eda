import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { StateVectorEnv } from '../state-vector-env.js';

const SIDE = 7;
/** From `FIRST_CELL` on, each cell has the number of steps for which the snake will still lie on it. */
const [HEAD, HEADING, FOOD, FIRST_CELL] = [0, 1, 2, 3];
/** The steps up, right, down and left, as [column, row]. Turning right takes the next. */
const HEADINGS = [
  [0, -1],
  [1, 0],
  [0, 1],
  [-1, 0],
];
/** How many cells the snake sees in each direction. */
const SIGHT = 2;
const VIEW = (2 * SIGHT + 1) ** 2;

/**
 * Snake on a board of 7 × 7: turn left (0), go straight (1) or turn right (2). Food pays 1 and makes the snake longer.
 * Hitting a wall or the snake ends the episode. Observes, as seen from the head, which of the 5 × 5 cells around it
 * are blocked, and how far the food is to the right and ahead.
 */
export class Snake extends StateVectorEnv implements Env<Float32Array, number> {
  readonly observationSpace = new Box({ low: -1, high: 1, shape: [VIEW + 2] });
  readonly actionSpace = new Discrete(3);

  constructor(options?: Record<string, never>) {
    super(FIRST_CELL + SIDE * SIDE, VIEW + 2);
    parseOptions('Snake-v0 options', z.strictObject({}), options ?? {});
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 3);
    const { variables, result } = this;
    const length = variables[FIRST_CELL + variables[HEAD]];
    variables[HEADING] = (variables[HEADING] + action + 3) % 4;
    const next = this.cellAt(0, 1);
    result.reward = Number(next === variables[FOOD]);
    result.terminated = this.isBlocked(next);
    if (!result.terminated) {
      if (!result.reward) for (let at = FIRST_CELL; at < variables.length; at++) if (variables[at] > 0) variables[at]--;
      variables[HEAD] = next;
      variables[FIRST_CELL + next] = length + result.reward;
      result.terminated = length + result.reward === SIDE * SIDE;
      if (result.reward && !result.terminated) this.placeFood(this.random);
    }
    this.observe();
    return result;
  }

  /** The board as text. */
  render(): string {
    const { variables } = this;
    const cells = Array.from(variables.subarray(FIRST_CELL), (steps): string => (steps > 0 ? 'o' : '.'));
    cells[variables[FOOD]] = '*';
    cells[variables[HEAD]] = '@';
    return Array.from({ length: SIDE }, (_, row) => cells.slice(row * SIDE, (row + 1) * SIDE).join(' ')).join('\n');
  }

  protected start(random: Random): void {
    const { variables } = this;
    variables.fill(0);
    variables[HEAD] = (SIDE * SIDE - 1) / 2;
    variables[HEADING] = random.integer(4);
    variables[FIRST_CELL + variables[HEAD]] = 2;
    variables[FIRST_CELL + this.cellAt(0, -1)] = 1;
    this.placeFood(random);
  }

  protected observe(): void {
    const { variables } = this;
    const { observation } = this.result;
    let at = 0;
    for (let ahead = SIGHT; ahead >= -SIGHT; ahead--)
      for (let right = -SIGHT; right <= SIGHT; right++)
        observation[at++] = Number(this.isBlocked(this.cellAt(right, ahead)));
    const [dx, dy] = HEADINGS[variables[HEADING]];
    const columns = (variables[FOOD] % SIDE) - (variables[HEAD] % SIDE);
    const rows = Math.floor(variables[FOOD] / SIDE) - Math.floor(variables[HEAD] / SIDE);
    observation[VIEW] = (rows * dx - columns * dy) / SIDE;
    observation[VIEW + 1] = (columns * dx + rows * dy) / SIDE;
  }

  /** The cell that lies so far to the right of the head and ahead of it, or −1 if that is off the board. */
  private cellAt(right: number, ahead: number): number {
    const heading = HEADINGS[this.variables[HEADING]];
    const column = (this.variables[HEAD] % SIDE) + ahead * heading[0] - right * heading[1];
    const row = Math.floor(this.variables[HEAD] / SIDE) + ahead * heading[1] + right * heading[0];
    return column < 0 || column >= SIDE || row < 0 || row >= SIDE ? -1 : row * SIDE + column;
  }

  /** The tail's cell is free, since the tail moves on as the head arrives. */
  private isBlocked(cell: number): boolean {
    return cell < 0 || this.variables[FIRST_CELL + cell] > 1;
  }

  private placeFood(random: Random): void {
    const { variables } = this;
    do variables[FOOD] = random.integer(SIDE * SIDE);
    while (variables[FIRST_CELL + variables[FOOD]] > 0);
  }
}
