import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, Frame, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { StateVectorEnv } from '../state-vector-env.js';
import { BLUE, DARK, GREY, ORANGE, Picture } from './picture.js';

const GRAVITY = 9.8;
const POLE_MASS = 0.1;
const TOTAL_MASS = 1 + POLE_MASS;
const HALF_LENGTH = 0.5;
const POLE_MOMENT = POLE_MASS * HALF_LENGTH;
const FORCE = 10;
const DT = 0.02;
const MAX_POSITION = 2.4;
const MAX_ANGLE = (12 * Math.PI) / 180;

interface CartPoleOptions {
  /** Rewards 0 per step and -1 for a fall, in place of 1 per step. Default false. */
  suttonBartoReward?: boolean;
}

const schema = z.strictObject({ suttonBartoReward: z.boolean().default(false) });

/**
 * Gymnasium's CartPole-v1: keep a pole upright by pushing its cart left (0) or right (1).
 * Observes the cart's position and velocity, then the pole's angle and angular velocity.
 */
export class CartPole extends StateVectorEnv implements Env<Float32Array, number> {
  // The bounds are twice the failure limits, so that the last observation of an episode is still inside them.
  readonly observationSpace = new Box({
    low: [-2 * MAX_POSITION, -Infinity, -2 * MAX_ANGLE, -Infinity],
    high: [2 * MAX_POSITION, Infinity, 2 * MAX_ANGLE, Infinity],
  });
  readonly actionSpace = new Discrete(2);
  private readonly stepReward: number;
  private readonly fallReward: number;

  constructor(options?: CartPoleOptions) {
    super(4, 4);
    const { suttonBartoReward } = parseOptions('CartPole-v1 options', schema, options ?? {});
    this.stepReward = suttonBartoReward ? 0 : 1;
    this.fallReward = suttonBartoReward ? -1 : 1;
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 2);
    const { variables, result } = this;
    const velocity = variables[1];
    const angle = variables[2];
    const angularVelocity = variables[3];

    const sin = Math.sin(angle);
    const cos = Math.cos(angle);
    const forcePerMass =
      ((action === 1 ? FORCE : -FORCE) + POLE_MOMENT * angularVelocity * angularVelocity * sin) / TOTAL_MASS;
    const angularAcceleration =
      (GRAVITY * sin - cos * forcePerMass) / (HALF_LENGTH * (4 / 3 - (POLE_MASS * cos * cos) / TOTAL_MASS));
    const acceleration = forcePerMass - (POLE_MOMENT * angularAcceleration * cos) / TOTAL_MASS;

    variables[0] += DT * velocity;
    variables[1] += DT * acceleration;
    variables[2] += DT * angularVelocity;
    variables[3] += DT * angularAcceleration;

    this.observe();
    result.terminated = Math.abs(variables[0]) > MAX_POSITION || Math.abs(variables[2]) > MAX_ANGLE;
    result.reward = result.terminated ? this.fallReward : this.stepReward;
    return result;
  }

  render(): Frame {
    const [x, , angle] = this.variables;
    const tip = [x + 2 * HALF_LENGTH * Math.sin(angle), 2 * HALF_LENGTH * Math.cos(angle)] as const;
    return new Picture(400, 160, 72, [0, 0.4])
      .stroke([-MAX_POSITION, -0.26], [MAX_POSITION, -0.26], 0.015, GREY)
      .stroke([x - 0.2, -0.06], [x + 0.2, -0.06], 0.11, BLUE)
      .dot([x - 0.17, -0.18], 0.065, DARK)
      .dot([x + 0.17, -0.18], 0.065, DARK)
      .stroke([x, 0], tip, 0.04, ORANGE).frame;
  }

  protected start(random: Random): void {
    for (let i = 0; i < 4; i++) this.variables[i] = random.uniform(-0.05, 0.05);
  }

  protected observe(): void {
    for (let i = 0; i < 4; i++) this.result.observation[i] = this.variables[i];
  }
}
