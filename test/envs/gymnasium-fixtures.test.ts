import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import {
  expectSameSpaces,
  expectSameStarts,
  expectSameTrajectories,
  IDS,
  type Id,
  readRecording,
} from './recordings.js';

const folder = fileURLToPath(new URL('../fixtures/gymnasium', import.meta.url));

describe.each(IDS)('%s, against a recording of Gymnasium', (id) => {
  const recording = readRecording(folder, id);
  it('gives the same observations, rewards and terminations', () => expectSameTrajectories(recording));
  it('has the same spaces', () => expectSameSpaces(recording));
  it('starts from the same distribution', () => expectSameStarts(recording));
});

// A new recording could miss a branch of the dynamics and leave the comparison passing.
describe('the recordings', () => {
  const stepsOf = (id: Id) => readRecording(folder, id).segments.flatMap((segment) => segment.steps);

  it.each<[Id, number, number[]]>([
    ['Acrobot-v1', 4, [-4 * Math.PI, 4 * Math.PI]],
    ['Acrobot-v1', 5, [-9 * Math.PI, 9 * Math.PI]],
    ['MountainCar-v0', 0, [-1.2, 0.6]],
    ['MountainCar-v0', 1, [-0.07, 0.07]],
    ['MountainCarContinuous-v0', 0, [-1.2, 0.6]],
    ['MountainCarContinuous-v0', 1, [-0.07, 0.07]],
    ['Pendulum-v1', 2, [-8, 8]],
  ])('take %s to both limits of observation %i', (id, index, limits) => {
    const values = stepsOf(id).map(([, observation]) => observation[index]);
    expect([Math.min(...values), Math.max(...values)]).toBeAllClose(limits);
  });

  it.each(IDS.filter((id) => id !== 'Pendulum-v1'))('include terminations of %s', (id) => {
    expect(stepsOf(id).filter(([, , , terminated]) => terminated).length).toBeGreaterThan(1);
  });

  it('end CartPole-v1 at each side of the track and of the upright', () => {
    const ends = stepsOf('CartPole-v1')
      .filter(([, , , terminated]) => terminated)
      .map(([, [x, , angle]]) => (Math.abs(x) > 2.4 ? `cart ${Math.sign(x)}` : `pole ${Math.sign(angle)}`));
    expect(new Set(ends)).toEqual(new Set(['cart -1', 'cart 1', 'pole -1', 'pole 1']));
  });
});
