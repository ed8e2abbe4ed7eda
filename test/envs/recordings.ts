import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum } from '#envs/classic/index.js';
import type { StateVector } from '#envs/state-vector-env.js';
import type { Env, ResetResult, StepResult } from '#src/env/env.js';
import { Box, Discrete, type Space } from '#src/env/spaces.js';

export type Action = number | ArrayLike<number>;

export interface ClassicEnv extends Env<Float32Array, Action> {
  reset(options?: { seed?: number }): ResetResult<Float32Array>;
  step(action: Action): StepResult<Float32Array>;
  getState(): StateVector;
  setState(state: unknown): void;
}

const CLASSES = {
  'CartPole-v1': CartPole,
  'Acrobot-v1': Acrobot,
  'MountainCar-v0': MountainCar,
  'MountainCarContinuous-v0': MountainCarContinuous,
  'Pendulum-v1': Pendulum,
};

export type Id = keyof typeof CLASSES;
export const IDS = Object.keys(CLASSES) as Id[];

/** Options are untyped here, since they come from recordings or are wrong on purpose. */
export function create(id: Id, options?: object): ClassicEnv {
  return new CLASSES[id](options as never);
}

export type RecordedSpace = { n: number } | { shape: number[]; low: (number | string)[]; high: (number | string)[] };

/** What test/interop/python/record_gymnasium.py writes. */
export interface Recording {
  id: Id;
  maxEpisodeSteps: number;
  observationSpace: RecordedSpace;
  actionSpace: RecordedSpace;
  /** For each state variable: its minimum, nine deciles and maximum over many resets. */
  startDeciles: number[][];
  segments: {
    scenario: string;
    options: object;
    start: number[];
    steps: [action: Action, observation: number[], reward: number, terminated: boolean][];
  }[];
}

export function readRecording(folder: string, id: Id): Recording {
  return JSON.parse(readFileSync(join(folder, `${id}.json`), 'utf8'));
}

export function expectSameTrajectories({ id, segments }: Recording): void {
  // Gymnasium computes this one task in single precision, so each of its steps rounds differently.
  const tolerance = { absolute: id === 'MountainCarContinuous-v0' ? 5e-6 : 1e-7, relative: 2e-7 };
  expect(segments.length).toBeGreaterThan(0);
  for (const { scenario, options, start, steps } of segments) {
    const env = create(id, options);
    env.reset();
    env.setState({ ...env.getState(), variables: start });
    steps.forEach(([action, observation, reward, terminated], index) => {
      const where = `${scenario}, step ${index} from [${start}]`;
      const result = env.step(action);
      expect([...result.observation, result.reward], where).toBeAllClose([...observation, reward], tolerance);
      expect([result.terminated, result.truncated], where).toEqual([terminated, false]);
    });
  }
}

export function expectSameSpaces(recording: Recording): void {
  const env = create(recording.id);
  expectSameSpace(env.observationSpace, recording.observationSpace);
  expectSameSpace(env.actionSpace, recording.actionSpace);
}

export function expectSameSpace(space: Space, recorded: RecordedSpace): void {
  if ('n' in recorded) {
    expect(space).toStrictEqual(new Discrete(recorded.n));
    return;
  }
  expect(space).toBeInstanceOf(Box);
  const { shape, low, high } = space as Box;
  expect(shape).toEqual(recorded.shape);
  expect(Float32Array.from(low)).toEqual(Float32Array.from(recorded.low, Number));
  expect(Float32Array.from(high)).toEqual(Float32Array.from(recorded.high, Number));
}

/** The generators differ, so starts are compared as distributions. */
export function expectSameStarts({ id, startDeciles }: Recording): void {
  const env = create(id);
  env.reset({ seed: 0 });
  const starts = Array.from({ length: 10_001 }, () => {
    env.reset();
    return env.getState().variables;
  });
  expect(starts[0]).toHaveLength(startDeciles.length);
  startDeciles.forEach((expected, variable) => {
    const sorted = Float64Array.from(starts, (start) => start[variable]).sort();
    const deciles = expected.map((_, index) => sorted[index * 1000]);
    const range = expected[10] - expected[0];
    // Four standard errors for the deciles. The extremes of a uniform sample are known far better.
    expect(deciles).toBeAllClose(expected, { absolute: 0.03 * range, relative: 0 });
    expect([deciles[0], deciles[10]]).toBeAllClose([expected[0], expected[10]], { absolute: 0.002 * range });
  });
}
