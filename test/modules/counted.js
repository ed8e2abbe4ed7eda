import { CartPole } from '#envs/classic/cartpole.js';

export const tally = { steps: 0 };

export default class Counted extends CartPole {
  step(action) {
    tally.steps++;
    return super.step(action);
  }
}
