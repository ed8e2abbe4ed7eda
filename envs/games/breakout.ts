import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, Frame, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { BLUE, DARK, ORANGE, Picture } from '../classic/picture.js';
import { clip, StateVectorEnv } from '../state-vector-env.js';

const [BALL_X, BALL_Y, SPEED_X, SPEED_Y, PADDLE_X, FIRST_BRICK] = [0, 1, 2, 3, 4, 5];
const [COLUMNS, ROWS] = [6, 3];
const BRICKS = COLUMNS * ROWS;
/** The field reaches from −1 to 1 both ways. The wall's lowest row starts at this height. */
const WALL_Y = 0.3;
const BRICK_HEIGHT = 0.15;
const BALL_SPEED = 0.12;
const PADDLE_SPEED = 0.1;
const PADDLE_HALF_WIDTH = 0.16;
/** The ball's angle from the vertical, in radians, after it hits the paddle's very end. */
const MAX_ANGLE = 1.1;

/**
 * Breakout: move a paddle left (0), nowhere (1) or right (2). A brick pays 1, and a cleared wall is built again. The
 * ball leaves the paddle at an angle that depends on where it hit, so a good player aims. A miss ends the episode.
 * Observes the ball's position and velocity, the paddle's position, and 1 for each brick that stands.
 */
export class Breakout extends StateVectorEnv implements Env<Float32Array, number> {
  readonly observationSpace = new Box({ low: -1, high: 1, shape: [FIRST_BRICK + BRICKS] });
  readonly actionSpace = new Discrete(3);

  constructor(options?: Record<string, never>) {
    super(FIRST_BRICK + BRICKS, FIRST_BRICK + BRICKS);
    parseOptions('Breakout-v0 options', z.strictObject({}), options ?? {});
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 3);
    const { variables, result } = this;
    variables[PADDLE_X] = clip(variables[PADDLE_X] + (action - 1) * PADDLE_SPEED, 1);
    const [x, y] = [variables[BALL_X] + variables[SPEED_X], variables[BALL_Y] + variables[SPEED_Y]];
    if (Math.abs(x) > 1) variables[SPEED_X] *= -1;
    variables[BALL_X] = clip(x, 1);
    result.reward = Number(this.breakBrickAt(variables[BALL_X], y));
    result.terminated = false;
    if (result.reward > 0 || y > 1) variables[SPEED_Y] *= -1;
    else if (y < -1) this.returnBall();
    else variables[BALL_Y] = y;
    this.observe();
    return result;
  }

  render(): Frame {
    const { variables } = this;
    const picture = new Picture(240, 240, 110);
    for (let brick = 0; brick < BRICKS; brick++) {
      const x = (2 * (brick % COLUMNS) + 1) / COLUMNS - 1;
      const y = WALL_Y + (Math.floor(brick / COLUMNS) + 0.5) * BRICK_HEIGHT;
      if (variables[FIRST_BRICK + brick]) picture.stroke([x - 0.09, y], [x + 0.09, y], 0.06, BLUE);
    }
    const paddle = variables[PADDLE_X];
    picture.stroke([paddle - PADDLE_HALF_WIDTH, -1.04], [paddle + PADDLE_HALF_WIDTH, -1.04], 0.02, DARK);
    return picture.dot([variables[BALL_X], variables[BALL_Y]], 0.035, ORANGE).frame;
  }

  protected start(random: Random): void {
    this.variables.fill(0, 0, FIRST_BRICK).fill(1, FIRST_BRICK);
    this.variables[BALL_X] = random.uniform(-0.8, 0.8);
    this.launch(Math.PI + random.uniform(-0.6, 0.6));
  }

  protected observe(): void {
    const { observation } = this.result;
    observation.set(this.variables);
    observation[SPEED_X] /= BALL_SPEED;
    observation[SPEED_Y] /= BALL_SPEED;
  }

  private launch(angle: number): void {
    this.variables[SPEED_X] = BALL_SPEED * Math.sin(angle);
    this.variables[SPEED_Y] = BALL_SPEED * Math.cos(angle);
  }

  private breakBrickAt(x: number, y: number): boolean {
    const row = Math.floor((y - WALL_Y) / BRICK_HEIGHT);
    const at = FIRST_BRICK + row * COLUMNS + Math.min(COLUMNS - 1, Math.floor(((x + 1) / 2) * COLUMNS));
    if (row < 0 || row >= ROWS || !this.variables[at]) return false;
    this.variables[at] = 0;
    return true;
  }

  /** The ball has reached the paddle's row. */
  private returnBall(): void {
    const { variables } = this;
    const offset = (variables[BALL_X] - variables[PADDLE_X]) / PADDLE_HALF_WIDTH;
    this.result.terminated = Math.abs(offset) > 1;
    if (this.result.terminated) return;
    this.launch(MAX_ANGLE * offset);
    if (!variables.includes(1, FIRST_BRICK)) variables.fill(1, FIRST_BRICK);
  }
}
