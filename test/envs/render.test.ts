import { describe, expect, it } from 'vitest';
import { Acrobot, CartPole, MountainCar, Pendulum } from '#envs/classic/index.js';
import { BLUE, ORANGE } from '#envs/classic/picture.js';

/** The middle of the pixels of one colour, from the frame's own middle, with y pointing up. */
function centreOf(Env, variables, color) {
  const env = new Env();
  env.setState({ ...env.getState(), variables });
  const { width, height, data } = env.render();
  const sums = [0, 0, 0];
  for (let i = 0; i < width * height; i++) {
    if (!color.every((channel, c) => data[4 * i + c] === channel)) continue;
    sums[0] += (i % width) - (width - 1) / 2;
    sums[1] += (height - 1) / 2 - Math.floor(i / width);
    sums[2]++;
  }
  return [sums[0] / sums[2], sums[1] / sums[2]];
}

describe('the classic tasks draw their state', () => {
  it.each([
    ['a cart to the right', CartPole, [1, 0, 0, 0], BLUE, [72, -34]],
    ['a pole that leans right', CartPole, [0, 0, 0.2, 0], ORANGE, [7, 6]],
    ['an upright pendulum', Pendulum, [0, 0], ORANGE, [0, 46]],
    ['a pendulum turned anticlockwise', Pendulum, [Math.PI / 2, 0], ORANGE, [-46, 0]],
    ['a forearm raised from a level arm', Acrobot, [Math.PI / 2, Math.PI / 2, 0, 0], ORANGE, [50, 26]],
    ['a car at the bottom of the valley', MountainCar, [-Math.PI / 6, 0], BLUE, [-40, -67]],
  ])('%s', (_, Env, variables, color, [x, y]) => {
    const [across, up] = centreOf(Env, variables, color);
    expect(Math.hypot(across - x, up - y)).toBeLessThan(3);
  });
});
