// Environments whose options a curriculum changes, and a game in a process of its own.
import { fork } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { Box, Discrete, EnvironmentDied } from 'finch-rl';

/** Every episode returns `level`, whatever the actions. The level is part of an open episode's state. */
export default class Levels {
  actionSpace = new Discrete(2);

  constructor(options = {}) {
    this.options = options;
    this.observationSpace = new Box({ low: -1, high: 1, shape: [options.width ?? 1] });
    if (options.level < 0) throw new RangeError('no such level');
    if (options.log) appendFileSync(options.log, '+');
  }

  reset() {
    this.state = { time: 0, level: this.options.level };
    return { observation: [0] };
  }

  step() {
    const terminated = ++this.state.time === 5;
    return {
      observation: [this.state.time / 5],
      reward: terminated ? this.state.level : 0,
      terminated,
      truncated: false,
    };
  }

  getState() {
    return this.state;
  }

  setState(state) {
    this.state = state;
  }

  render() {
    return `level ${this.state.level}`;
  }

  close() {
    if (this.options.log) appendFileSync(this.options.log, '-');
  }
}

export const lowerLevel = ({ generation }, { after }) => (generation === after ? { level: 2 } : undefined);

/** Steps a game in a child process. */
export class ChildGame {
  observationSpace = new Box({ low: -1, high: 1, shape: [1] });
  actionSpace = new Discrete(2);

  constructor(options) {
    this.child = fork(new URL('./child-game.js', import.meta.url), [JSON.stringify(options)], { execArgv: [] });
    this.ended = new Promise((resolve) => this.child.once('exit', resolve));
  }

  ask(request) {
    return new Promise((resolve, reject) => {
      const onEnd = () => reject(new EnvironmentDied('the game has exited'));
      this.child.once('exit', onEnd).once('message', (answer) => {
        this.child.off('exit', onEnd);
        resolve(answer);
      });
      this.child.send(request, (error) => error && onEnd());
    });
  }

  reset({ seed }) {
    return this.ask({ seed });
  }

  step(action) {
    return this.ask({ action });
  }

  async close() {
    this.child.kill();
    await this.ended;
  }
}
