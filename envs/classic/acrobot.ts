import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Env, Frame, StepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { clip, StateVectorEnv, wrapAngle } from '../state-vector-env.js';
import { BLUE, DARK, GREY, ORANGE, Picture } from './picture.js';

const GRAVITY = 9.8;
const DT = 0.2;
const MAX_SHOULDER_VELOCITY = 4 * Math.PI;
const MAX_ELBOW_VELOCITY = 9 * Math.PI;

// The classical fourth-order Runge-Kutta method: each stage's weight, and how far ahead the next one looks.
const STAGE_WEIGHTS = [1, 2, 2, 1];
const STAGE_STEPS = [DT / 2, DT / 2, DT, 0];

const schema = z.strictObject({});

/**
 * Gymnasium's Acrobot-v1: swing the tip of a two-link chain one link above its pivot, with a torque of -1 (0),
 * 0 (1) or 1 (2) at the elbow. Each step short of that costs 1.
 * Observes the cosine and sine of the shoulder's angle and of the elbow's, then their angular velocities.
 */
export class Acrobot extends StateVectorEnv implements Env<Float32Array, number> {
  readonly observationSpace = new Box({
    low: [-1, -1, -1, -1, -MAX_SHOULDER_VELOCITY, -MAX_ELBOW_VELOCITY],
    high: [1, 1, 1, 1, MAX_SHOULDER_VELOCITY, MAX_ELBOW_VELOCITY],
  });
  readonly actionSpace = new Discrete(3);
  private readonly stageState = new Float64Array(4);
  private readonly rates = new Float64Array(4);
  private readonly rateSums = new Float64Array(4);

  constructor(options?: Record<string, never>) {
    super(4, 6);
    parseOptions('Acrobot-v1 options', schema, options ?? {});
  }

  step(action: number): StepResult<Float32Array> {
    this.assertDiscreteAction(action, 3);
    const { variables, result } = this;
    this.integrate(action - 1);
    variables[0] = wrapAngle(variables[0]);
    variables[1] = wrapAngle(variables[1]);
    variables[2] = clip(variables[2], MAX_SHOULDER_VELOCITY);
    variables[3] = clip(variables[3], MAX_ELBOW_VELOCITY);

    this.observe();
    const tipHeight = -Math.cos(variables[0]) - Math.cos(variables[0] + variables[1]);
    result.terminated = tipHeight > 1;
    result.reward = result.terminated ? 0 : -1;
    return result;
  }

  /** Draws the two links, and a line at the height to reach. */
  render(): Frame {
    const [shoulder, elbowAngle] = this.variables;
    const elbow = [Math.sin(shoulder), -Math.cos(shoulder)] as const;
    const tip = [elbow[0] + Math.sin(shoulder + elbowAngle), elbow[1] - Math.cos(shoulder + elbowAngle)] as const;
    return new Picture(220, 220, 50)
      .stroke([-2, 1], [2, 1], 0.02, GREY)
      .stroke([0, 0], elbow, 0.09, BLUE)
      .stroke(elbow, tip, 0.09, ORANGE)
      .dot([0, 0], 0.05, DARK)
      .dot(elbow, 0.05, DARK).frame;
  }

  private integrate(torque: number): void {
    const { variables, stageState, rates, rateSums } = this;
    for (let i = 0; i < 4; i++) {
      stageState[i] = variables[i];
      rateSums[i] = 0;
    }
    for (let stage = 0; stage < 4; stage++) {
      writeRates(stageState, torque, rates);
      for (let i = 0; i < 4; i++) {
        rateSums[i] += STAGE_WEIGHTS[stage] * rates[i];
        stageState[i] = variables[i] + STAGE_STEPS[stage] * rates[i];
      }
    }
    for (let i = 0; i < 4; i++) variables[i] += (DT / 6) * rateSums[i];
  }

  protected start(random: Random): void {
    for (let i = 0; i < 4; i++) this.variables[i] = Math.fround(random.uniform(-0.1, 0.1));
  }

  protected observe(): void {
    const { variables } = this;
    const { observation } = this.result;
    observation[0] = Math.cos(variables[0]);
    observation[1] = Math.sin(variables[0]);
    observation[2] = Math.cos(variables[1]);
    observation[3] = Math.sin(variables[1]);
    observation[4] = variables[2];
    observation[5] = variables[3];
  }
}

/**
 * The time derivative of a state, by the equations of motion in Sutton and Barto's book. The numbers come from
 * links of unit mass, length and moment of inertia, with their centres of mass halfway along.
 */
function writeRates(state: Float64Array, torque: number, rates: Float64Array): void {
  const shoulder = state[0];
  const elbow = state[1];
  const shoulderVelocity = state[2];
  const elbowVelocity = state[3];
  const cos = Math.cos(elbow);
  const halfSin = 0.5 * Math.sin(elbow);

  const shoulderInertia = 3.5 + cos;
  const coupling = 1.25 + 0.5 * cos;
  const elbowInertia = 1.25;

  const forearmWeight = 0.5 * GRAVITY * Math.sin(shoulder + elbow);
  const shoulderLoad =
    1.5 * GRAVITY * Math.sin(shoulder) +
    forearmWeight -
    halfSin * elbowVelocity * (elbowVelocity + 2 * shoulderVelocity);
  const elbowLoad = forearmWeight + halfSin * shoulderVelocity * shoulderVelocity;

  const couplingRatio = coupling / shoulderInertia;
  const elbowAcceleration =
    (torque + couplingRatio * shoulderLoad - elbowLoad) / (elbowInertia - couplingRatio * coupling);
  rates[0] = shoulderVelocity;
  rates[1] = elbowVelocity;
  rates[2] = -(coupling * elbowAcceleration + shoulderLoad) / shoulderInertia;
  rates[3] = elbowAcceleration;
}
