import { Box, Discrete, Random } from 'finch-rl';

/**
 * Three agents with other spaces, each paid 1 for a step in which it matches its own cue. `early` is terminated after
 * one step, `cut` is truncated after two, and `late` joins after the first and is terminated after the fourth.
 */
export default class Relay {
  possibleAgents = ['late', 'early', 'cut'];
  observationSpace = {
    early: new Discrete(2),
    cut: new Box({ low: 0, high: 1, shape: [1] }),
    late: new Box({ low: 0, high: 4, shape: [2] }),
  };
  actionSpace = { early: new Discrete(3), cut: new Box({ low: 2, high: 4, shape: [1] }), late: new Discrete(2) };
  state = { time: 0, cue: 0 };

  reset({ seed = 0 } = {}) {
    this.state = { time: 0, cue: new Random(seed).integer(2) };
    return { observation: this.look(['early', 'cut']), info: { early: { actionMask: [1, 1, 0] } } };
  }

  step(actions) {
    const { cue, time } = this.state;
    const acting = [['cut', 'early'], ['cut', 'late'], ['late'], ['late']][time];
    if (String(Object.keys(actions).sort()) !== String(acting) || actions.early === 2)
      throw new Error(`${Object.entries(actions)} at ${time}`);
    this.state.time++;
    const each = (value) => Object.fromEntries(acting.map((id) => [id, value(id)]));
    return {
      observation: this.look(time === 0 ? [...acting, 'late'] : acting),
      reward: each((id) => (id === 'cut' ? 1 - (actions.cut[0] - 2.5 - cue) ** 2 : Number(actions[id] === cue))),
      terminated: each((id) => id === 'early' || time === 3),
      truncated: each((id) => id === 'cut' && time === 1),
    };
  }

  look(ids) {
    const { cue, time } = this.state;
    return Object.fromEntries(ids.map((id) => [id, { early: cue, cut: [cue], late: [cue, time] }[id]]));
  }

  getState() {
    return this.state;
  }

  setState(state) {
    this.state = state;
  }
}
