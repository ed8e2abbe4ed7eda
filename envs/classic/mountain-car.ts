import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, Frame, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { clip, StateVectorEnv } from '../state-vector-env.js';
import { BLUE, DARK, GREY, ORANGE, Picture, type Point } from './picture.js';

const LEFT_WALL = -1.2;
const RIGHT_EDGE = 0.6;
const MAX_SPEED = 0.07;
const GRAVITY = 0.0025;

interface MountainCarOptions {
  /** The least velocity at which reaching the flag counts. Default 0. */
  goalVelocity?: number;
}

const schema = z.strictObject({ goalVelocity: z.number().default(0) });

/** A car in a valley, too weak to drive straight up to the flag. Observes its position and velocity. */
abstract class MountainCarBase extends StateVectorEnv {
  readonly observationSpace = new Box({ low: [LEFT_WALL, -MAX_SPEED], high: [RIGHT_EDGE, MAX_SPEED] });
  private readonly flag: number;
  private readonly goalVelocity: number;

  protected constructor(id: string, flag: number, options?: MountainCarOptions) {
    super(2, 2);
    this.flag = flag;
    this.goalVelocity = parseOptions(`${id} options`, schema, options ?? {}).goalVelocity;
  }

  render(): Frame {
    const above = (x: number, height = 0): Point => {
      const slope = Math.atan(1.05 * Math.cos(3 * x));
      return [x - height * Math.sin(slope), 0.35 * Math.sin(3 * x) + height * Math.cos(slope)];
    };
    const picture = new Picture(340, 190, 180, [(LEFT_WALL + RIGHT_EDGE) / 2, 0.08]);
    for (let x = LEFT_WALL; x < RIGHT_EDGE; x += 0.04) picture.stroke(above(x), above(x + 0.04), 0.006, GREY);
    const [position] = this.variables;
    const [flagX, flagY] = above(this.flag);
    return picture
      .stroke([flagX, flagY], [flagX, flagY + 0.18], 0.005, DARK)
      .stroke([flagX + 0.02, flagY + 0.16], [flagX + 0.06, flagY + 0.16], 0.02, ORANGE)
      .stroke(above(position - 0.035, 0.055), above(position + 0.035, 0.055), 0.028, BLUE)
      .dot(above(position - 0.03, 0.022), 0.018, DARK)
      .dot(above(position + 0.03, 0.022), 0.018, DARK).frame;
  }

  /** Moves the car by one step, and fills in all of the result but its reward. */
  protected drive(thrust: number): StepResult<Float32Array> {
    const { variables, result } = this;
    let velocity = clip(variables[1] + (thrust - GRAVITY * Math.cos(3 * variables[0])), MAX_SPEED);
    const position = Math.min(Math.max(variables[0] + velocity, LEFT_WALL), RIGHT_EDGE);
    if (position === LEFT_WALL && velocity < 0) velocity = 0;
    variables[0] = position;
    variables[1] = velocity;

    this.observe();
    result.terminated = position >= this.flag && velocity >= this.goalVelocity;
    return result;
  }

  protected start(random: Random): void {
    this.variables[0] = random.uniform(-0.6, -0.4);
    this.variables[1] = 0;
  }

  protected observe(): void {
    this.result.observation[0] = this.variables[0];
    this.result.observation[1] = this.variables[1];
  }
}

/** Gymnasium's MountainCar-v0: push left (0), coast (1) or push right (2). Each step costs 1. */
export class MountainCar extends MountainCarBase implements Env<Float32Array, number> {
  readonly actionSpace = new Discrete(3);

  constructor(options?: MountainCarOptions) {
    super('MountainCar-v0', 0.5, options);
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 3);
    const result = this.drive((action - 1) * 0.001);
    result.reward = -1;
    return result;
  }
}

/**
 * Gymnasium's MountainCarContinuous-v0: push with a force from -1 to 1. Reaching the flag earns 100; force has a cost.
 */
export class MountainCarContinuous extends MountainCarBase implements Env<Float32Array, ArrayLike<number>> {
  readonly actionSpace = new Box({ low: [-1], high: [1] });

  constructor(options?: MountainCarOptions) {
    super('MountainCarContinuous-v0', 0.45, options);
  }

  step(action: ArrayLike<number>): StepResult<Float32Array> {
    const force = this.scalarOf(action);
    const result = this.drive(clip(force, 1) * 0.0015);
    // As in Gymnasium, the cost is that of the force asked for, even beyond what the engine can give.
    result.reward = (result.terminated ? 100 : 0) - 0.1 * force * force;
    // Gymnasium keeps this task's state in single precision between steps.
    this.variables[0] = result.observation[0];
    this.variables[1] = result.observation[1];
    return result;
  }
}
