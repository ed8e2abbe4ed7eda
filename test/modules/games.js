import { Discrete } from 'finch-rl';

/** Two players take one to three counters from a heap of ten. Who takes the last one wins. */
export class Nim {
  players = 2;
  observationSpace = new Discrete(11);
  actionSpace = new Discrete(3);

  static maskOf = (heap) => [1, 2, 3].map((taken) => taken <= heap);

  reset() {
    [this.heap, this.player] = [10, 0];
    return { player: 0, observation: 10, info: { actionMask: Nim.maskOf(10) } };
  }

  step(action) {
    this.heap -= action + 1;
    const rewards = [0, 1].map((player) => (this.heap > 0 ? 0 : player === this.player ? 1 : -1));
    this.player = 1 - this.player;
    const { heap, player } = this;
    return {
      player,
      observation: heap,
      rewards,
      terminated: heap === 0,
      truncated: false,
      info: { actionMask: Nim.maskOf(heap) },
    };
  }
}

export const takeOne = async () => 0;

/** Each of three players moves twice. If its first move names its seat, it is paid during the next player's turn. */
export class Relay {
  players = 3;
  observationSpace = new Discrete(8);
  actionSpace = new Discrete(3);

  async reset() {
    this.moves = [];
    return { player: 0, observation: 0 };
  }

  async step(action) {
    const turn = this.moves.push(action);
    const rewards = [0, 1, 2].map((seat) => Number(turn === 2 * seat + 3 && this.moves[2 * seat] === seat));
    return { player: (turn >> 1) % 3, observation: turn, rewards, terminated: turn === 7, truncated: false };
  }
}

const byAgent = (a, b = a) => ({ a, b });

export class RockPaperScissors {
  possibleAgents = ['a', 'b'];
  observationSpace = byAgent(new Discrete(1));
  actionSpace = byAgent(new Discrete(3));

  reset() {
    return { observation: byAgent(0) };
  }

  step({ a, b }) {
    const won = [0, 1, -1][(3 + a - b) % 3];
    return {
      observation: byAgent(0),
      reward: byAgent(won, 0 - won),
      terminated: byAgent(true),
      truncated: byAgent(false),
    };
  }
}
