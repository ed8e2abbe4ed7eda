import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, Frame, StepResult } from '../../src/env/env.js';
import { Box } from '../../src/env/spaces.js';
import { clip, StateVectorEnv, wrapAngle } from '../state-vector-env.js';
import { DARK, ORANGE, Picture } from './picture.js';

const MAX_VELOCITY = 8;
const MAX_TORQUE = 2;
const DT = 0.05;

interface PendulumOptions {
  /** Gravity, in m/s². Default 10. */
  g?: number;
}

const schema = z.strictObject({ g: z.number().default(10) });

/**
 * Gymnasium's Pendulum-v1: swing a rod up and hold it there, with a torque from -2 to 2. It never terminates.
 * Observes the cosine and sine of the angle from upright, and the angular velocity.
 */
export class Pendulum extends StateVectorEnv implements Env<Float32Array, ArrayLike<number>> {
  readonly observationSpace = new Box({ low: [-1, -1, -MAX_VELOCITY], high: [1, 1, MAX_VELOCITY] });
  readonly actionSpace = new Box({ low: [-MAX_TORQUE], high: [MAX_TORQUE] });
  private readonly gravity: number;

  constructor(options?: PendulumOptions) {
    super(2, 3);
    this.gravity = parseOptions('Pendulum-v1 options', schema, options ?? {}).g;
  }

  step(action: ArrayLike<number>): StepResult<Float32Array> {
    const torque = clip(this.scalarOf(action), MAX_TORQUE);
    const { variables, result } = this;
    const angle = variables[0];
    const velocity = variables[1];

    const tilt = wrapAngle(angle);
    result.reward = -(tilt * tilt + 0.1 * velocity * velocity + 0.001 * torque * torque);

    // A uniform rod of unit mass and length: its inertia about the pivot is 1/3, and its weight acts at 1/2.
    variables[1] = clip(velocity + (1.5 * this.gravity * Math.sin(angle) + 3 * torque) * DT, MAX_VELOCITY);
    variables[0] = angle + variables[1] * DT;

    this.observe();
    return result;
  }

  render(): Frame {
    const [angle] = this.variables;
    return new Picture(220, 220, 90)
      .stroke([0, 0], [-Math.sin(angle), Math.cos(angle)], 0.08, ORANGE)
      .dot([0, 0], 0.04, DARK).frame;
  }

  protected start(random: Random): void {
    this.variables[0] = random.uniform(-Math.PI, Math.PI);
    this.variables[1] = random.uniform(-1, 1);
  }

  protected observe(): void {
    const { observation } = this.result;
    observation[0] = Math.cos(this.variables[0]);
    observation[1] = Math.sin(this.variables[0]);
    observation[2] = this.variables[1];
  }
}
