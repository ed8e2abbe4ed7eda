import { freshSeed, Random, type RandomState } from '../src/core/random.js';
import type { ResetResult, StepResult } from '../src/env/env.js';

/** Everything needed to continue an episode and the episodes after it, as plain data. */
export interface StateVector {
  variables: number[];
  random: RandomState;
}

export function checkedState(owner: string, state: unknown, count: number): StateVector {
  const { variables, random } = (state ?? {}) as Partial<StateVector>;
  const fits =
    Array.isArray(variables) &&
    variables.length === count &&
    [...variables, random?.c, random?.s0, random?.s1, random?.s2].every(Number.isFinite);
  if (fits) return state as StateVector;
  throw new Error(`${owner}: a state must come from getState(), with ${count} finite variables.`);
}

/**
 * The base of the control tasks and games: a few state variables, a random stream and one reused result. The
 * observation array and the result of `step` are overwritten by the next call; copy them to keep them.
 */
export abstract class StateVectorEnv {
  // The state is a typed array, because a double stored in an ordinary field may be boxed on the heap.
  protected readonly variables: Float64Array;
  protected readonly result: StepResult<Float32Array>;
  protected random = new Random(freshSeed());

  protected constructor(variableCount: number, observationSize: number) {
    this.variables = new Float64Array(variableCount);
    this.result = { observation: new Float32Array(observationSize), reward: 0, terminated: false, truncated: false };
  }

  /** Sets the variables for the start of an episode. */
  protected abstract start(random: Random): void;

  /** Writes the observation of the current variables into the result. */
  protected abstract observe(): void;

  /** Starts an episode. A seed restarts the random stream; without one the stream continues. */
  reset(options?: { seed?: number }): ResetResult<Float32Array> {
    if (options?.seed !== undefined) this.random = new Random(options.seed);
    this.start(this.random);
    this.observe();
    return { observation: this.result.observation };
  }

  getState(): StateVector {
    return { variables: Array.from(this.variables), random: this.random.getState() };
  }

  setState(state: unknown): void {
    const { variables, random } = checkedState(this.constructor.name, state, this.variables.length);
    this.variables.set(variables);
    this.random = new Random(random);
  }

  /** Throws unless the action is a whole number below `count`. */
  protected assertDiscreteAction(action: number, count: number): void {
    if (!(Number.isInteger(action) && action >= 0 && action < count)) {
      throw new Error(`${this.constructor.name}: an action is a whole number from 0 to ${count - 1}, got ${action}.`);
    }
  }

  /** The single number of a continuous action. Throws on NaN, which would stay in the state permanently. */
  protected scalarOf(action: ArrayLike<number>): number {
    if (action?.length !== 1 || typeof action[0] !== 'number' || Number.isNaN(action[0])) {
      throw new Error(`${this.constructor.name}: an action is an array of one number, got ${action}.`);
    }
    return action[0];
  }
}

/** `value`, limited to the range from `-limit` to `limit`. */
export function clip(value: number, limit: number): number {
  return Math.min(Math.max(value, -limit), limit);
}

/** Wraps an angle to the range from -π to π. */
export function wrapAngle(angle: number): number {
  return angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));
}
