import { isRecord } from '../core/options.js';
import type { MaybePromise } from '../core/promise.js';
import { show } from '../core/text.js';
import type { HasSpaces } from './space-data.js';
import { isSpace, type Space } from './spaces.js';
import { placedAgentsOf } from './team.js';

// biome-ignore lint/suspicious/noExplicitAny: A narrower type would break code that reads a plain mask's length.
type MaskByPart = Readonly<Record<string | number, any>>;

/** Extra information about a step or a reset. */
export interface Info {
  /**
   * Which actions are legal next: 1 or true for each that is. A Dict takes a record of its parts' masks, and a Tuple a
   * list of them.
   */
  actionMask?: ArrayLike<number | boolean> | ArrayLike<ArrayLike<number | boolean>> | MaskByPart;
  [key: string]: unknown;
}

export interface ResetResult<O> {
  observation: O;
  info?: Info;
}

export interface StepResult<O> {
  observation: O;
  reward: number;
  /** The task ended, and no reward can follow. */
  terminated: boolean;
  /** The episode was cut off, as by a time limit. */
  truncated: boolean;
  info?: Info;
}

/** A rendering of an environment: text, or RGBA pixels as in a canvas's `ImageData`. */
export type Frame = string | { width: number; height: number; data: Uint8Array | Uint8ClampedArray };

/** A Gym-style environment. It may reuse the arrays and objects that it returns. */
export interface Env<O = unknown, A = unknown> {
  observationSpace: Space;
  actionSpace: Space;
  /** Starts an episode. For repeatable runs, the seed and the actions must decide all that follows. */
  reset(options?: { seed?: number }): MaybePromise<ResetResult<O>>;
  step(action: A): MaybePromise<StepResult<O>>;
  /**
   * Everything that the current episode depends on, as plain data. With `setState`, it lets episodes span generations.
   */
  getState?(): unknown;
  setState?(state: unknown): void;
  render?(): Frame;
  close?(): MaybePromise<void>;
}

type ByAgent<T> = Readonly<Record<string, T>>;

/** Each record has an entry for every agent that acted. An agent that is terminated or truncated has left. */
export interface ParallelStepResult<O> {
  observation: ByAgent<O>;
  reward: ByAgent<number>;
  terminated: ByAgent<boolean>;
  truncated: ByAgent<boolean>;
  info?: ByAgent<Info | undefined>;
}

/** Agents that all act at once, after PettingZoo's parallel API. The episode ends when the last one has left. */
export interface ParallelEnv<O = unknown, A = unknown> extends Pick<Env, 'getState' | 'setState' | 'render' | 'close'> {
  possibleAgents: readonly string[];
  /**
   * The agents that are in the episode now. Without this list, an agent that has left can rejoin only after a step that
   * gives it no observation.
   */
  readonly agents?: readonly string[];
  observationSpace: ByAgent<Space>;
  actionSpace: ByAgent<Space>;
  /** Starts an episode with the agents that get an observation. Any other agent joins when a step gives it one. */
  reset(options?: { seed?: number }): MaybePromise<{ observation: ByAgent<O>; info?: ByAgent<Info | undefined> }>;
  /** Takes one step, given an action for each agent that is in the episode. */
  step(actions: ByAgent<A>): MaybePromise<ParallelStepResult<O>>;
}

/** Throws unless `value` has the fields of an environment. */
export function assertEnv(value: unknown, name: string): asserts value is Env {
  if (!isRecord(value)) throw new TypeError(`${name} must be an environment object, got ${show(value)}`);
  for (const method of ['reset', 'step']) {
    if (typeof value[method] !== 'function') throw new TypeError(`${name} has no ${method}() method`);
  }
  for (const key of ['observationSpace', 'actionSpace']) {
    if (!isSpace(value[key])) {
      throw new TypeError(
        `${name}.${key} must be a space, such as new Discrete(n) or new Box({ low, high, shape }), got ${show(value[key])}`,
      );
    }
  }
  if (placedAgentsOf(value as unknown as HasSpaces)) {
    throw new TypeError(
      `${name} has the joint spaces that Finch gives a team. For a team, write a ParallelEnv. For one agent, rename the observation's "status" parts`,
    );
  }
  if ((typeof value.getState === 'function') !== (typeof value.setState === 'function')) {
    throw new TypeError(`${name} must have both getState() and setState(), or neither`);
  }
}

export function assertResetResult(result: unknown): asserts result is ResetResult<unknown> {
  if (!isRecord(result) || !('observation' in result)) {
    throw new TypeError(`reset() must return { observation, info? }, got ${show(result)}`);
  }
}

function isFlag(value: unknown): boolean {
  return typeof value === 'boolean' || value === 0 || value === 1;
}

/** Checks all of a step's result but the observation and the mask, which are checked as they are copied. */
export function assertStepResult(result: unknown): asserts result is StepResult<unknown> {
  if (!isRecord(result) || result.observation === undefined) {
    throw new TypeError(
      `step() must return { observation, reward, terminated, truncated, info? }, got ${show(result)}`,
    );
  }
  if (typeof result.reward !== 'number' || !Number.isFinite(Math.fround(result.reward))) {
    const hint = 'rewards' in result ? '. A TurnEnv needs a number `players`, and a `player` from reset()' : '';
    throw new RangeError(`step() gave the reward ${show(result.reward)}, which is not a finite float32 number${hint}`);
  }
  if (!isFlag(result.terminated) || !isFlag(result.truncated)) {
    const hint =
      'done' in result ? '. Split "done" in two: terminated if the task ended, truncated if it was cut off' : '';
    throw new TypeError(
      `step() must give terminated and truncated as true or false, got ${show(result.terminated)} and ${show(result.truncated)}${hint}`,
    );
  }
}

/**
 * Throw this from an environment whose process or connection is gone. Training then closes that thread's copies, opens
 * new ones and runs the job again. The run fails only if one job does so three times.
 */
export class EnvironmentDied extends Error {
  override readonly name = 'EnvironmentDied';
}
