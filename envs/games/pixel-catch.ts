import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { StateVectorEnv } from '../state-vector-env.js';

const [BALL_ROW, BALL_COLUMN, PADDLE_LEFT] = [0, 1, 2];

interface PixelCatchOptions {
  /** The picture's width and height, from 5 to 256. An episode lasts one step fewer. Default 16. */
  size?: number;
}

const schema = z.strictObject({ size: z.int().min(5).max(256).default(16) });

/**
 * Catch a falling ball by moving a paddle left (0), nowhere (1) or right (2). A catch pays 1, and the episode ends
 * when the ball reaches the bottom row. The paddle covers a fifth of that row, and can always get there in time.
 * Observes one channel of pixels: 255 for the ball and the paddle, and 0 elsewhere.
 */
export class PixelCatch extends StateVectorEnv implements Env<Float32Array, number> {
  readonly observationSpace: Box;
  readonly actionSpace = new Discrete(3);
  private readonly size: number;
  private readonly paddleWidth: number;

  constructor(options?: PixelCatchOptions) {
    const { size } = parseOptions('PixelCatch-v0 options', schema, options ?? {});
    super(3, size * size);
    this.size = size;
    this.paddleWidth = Math.round(size / 5);
    this.observationSpace = new Box({ low: 0, high: 255, shape: [1, size, size], dtype: 'uint8' });
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 3);
    const { variables, result, size, paddleWidth } = this;
    variables[PADDLE_LEFT] = Math.min(Math.max(variables[PADDLE_LEFT] + action - 1, 0), size - paddleWidth);
    variables[BALL_ROW]++;

    const offset = variables[BALL_COLUMN] - variables[PADDLE_LEFT];
    result.terminated = variables[BALL_ROW] >= size - 1;
    result.reward = Number(variables[BALL_ROW] === size - 1 && offset >= 0 && offset < paddleWidth);
    this.observe();
    return result;
  }

  /** The observation as text. */
  render(): string {
    this.observe();
    const { size, result } = this;
    const cells = Array.from(result.observation, (pixel) => (pixel ? '#' : '.'));
    return Array.from({ length: size }, (_, row) => cells.slice(row * size, (row + 1) * size).join('')).join('\n');
  }

  protected start(random: Random): void {
    this.variables[BALL_ROW] = 0;
    this.variables[BALL_COLUMN] = random.integer(this.size);
    this.variables[PADDLE_LEFT] = random.integer(this.size - this.paddleWidth + 1);
  }

  protected observe(): void {
    const { variables, size } = this;
    const paddle = (size - 1) * size + variables[PADDLE_LEFT];
    const pixels = this.result.observation.fill(0).fill(255, paddle, paddle + this.paddleWidth);
    pixels[variables[BALL_ROW] * size + variables[BALL_COLUMN]] = 255;
  }
}
