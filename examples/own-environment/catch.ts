import { Box, Discrete, type Env, Random } from 'finch-rl';

/** Move a paddle along the floor to catch a falling ball. Actions: 0 left, 1 stay, 2 right. */
export default class Catch implements Env<number[], number> {
  readonly observationSpace: Box;
  readonly actionSpace = new Discrete(3);
  private readonly size: number;
  private state = { paddle: 0, ball: 0, height: 0 };

  constructor({ size = 10 }: { size?: number } = {}) {
    this.size = size;
    this.observationSpace = new Box({ low: 0, high: size, shape: [3] });
  }

  reset({ seed = 0 }: { seed?: number } = {}) {
    const random = new Random(seed);
    this.state = { paddle: random.integer(this.size), ball: random.integer(this.size), height: this.size };
    return this.look();
  }

  step(action: number) {
    this.state.paddle += action - 1;
    const terminated = --this.state.height === 0;
    const reward = terminated && this.state.paddle === this.state.ball ? 1 : 0;
    return { ...this.look(), reward, terminated, truncated: false };
  }

  // With getState and setState, an episode that is unfinished at the end of a generation continues in the next.
  getState() {
    return { ...this.state };
  }

  setState(state: unknown) {
    this.state = { ...(state as Catch['state']) };
  }

  private look() {
    const { paddle, ball, height } = this.state;
    return { observation: [paddle, ball, height], info: { actionMask: [paddle > 0, true, paddle < this.size - 1] } };
  }
}
