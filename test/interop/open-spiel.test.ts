import { makeEnv, playMatch, Random } from 'finch-rl';
import { describe, expect, it, onTestFinished } from 'vitest';
import { exploitability, gameOf } from '../support/games.js';
import { askSpiel, mctsBot, movesTo, spielExploitability } from '../support/open-spiel.js';

/** What a built-in game says after a history of OpenSpiel's, in the same form. */
function replay(game, { cards, moves }) {
  let result = game.reset({ seed: 0 });
  if (cards.length > 0) {
    const unseen = [0, 1, 2].find((card) => !cards.includes(card));
    game.setState({ cards: [...cards, unseen].slice(0, 3), moves: [] });
    result = game.turn();
  }
  const returns = [0, 0];
  for (const move of moves) {
    result = game.step(move);
    for (const player of [0, 1]) returns[player] += result.rewards[player];
  }
  if (result.terminated) return { cards, moves, returns };
  const { player, observation, info } = result;
  const flags = [...observation.keys()].filter((i) => observation[i] === 1);
  return { cards, moves, returns, turn: { player, mask: [...info.actionMask], flags, size: observation.length } };
}

async function expectSame(id, states) {
  const game = await gameOf(id);
  for (const state of states) {
    const actual = replay(game, state);
    if (JSON.stringify(actual) !== JSON.stringify(state)) expect(actual).toEqual(state);
  }
}

describe('the built-in games, against OpenSpiel', () => {
  it.each([
    ['KuhnPoker-v0', 54],
    ['LeducPoker-v0', 9300],
    ['TicTacToe-v0', 16_168],
  ])('%s agrees on every move from every state', async (id, count) => {
    const states = askSpiel('every_state', id);
    expect(states).toHaveLength(count);
    await expectSame(id, states);
  });

  it('ConnectFour-v0 agrees on random games, with wins for each player and draws', async () => {
    const states = askSpiel('random_states', 'ConnectFour-v0', { games: 400, seed: 1 });
    expect(new Set(states.filter(({ turn }) => !turn).map(({ returns }) => returns[0]))).toEqual(new Set([1, 0, -1]));
    await expectSame('ConnectFour-v0', states);
  });
});

/** A fixed policy whose weights are random numbers to the given power: 0 is uniform, and a high one nearly pure. */
const policyOf =
  (power) =>
  (observation, { actionMask }) => {
    const random = new Random(observation.reduce((hash, flag) => 2 * hash + flag, 0) + power);
    const weights = Array.from(actionMask, (legal) => legal * random.uniform(0.1, 1) ** power);
    return weights.map((weight) => weight / weights.reduce((a, b) => a + b));
  };

describe.each([
  ['KuhnPoker-v0', 0.458333],
  ['LeducPoker-v0', 2.373611],
])('exploitability in %s', (id, uniform) => {
  it.each([0, 1, 3, 30])("is OpenSpiel's, for weights to the power of %i", async (power) => {
    const exact = spielExploitability(id, policyOf(power));
    expect(exploitability(await gameOf(id), policyOf(power))).toBeCloseTo(exact, 9);
    expect(Math.abs(exact - uniform) < 1e-6).toBe(power === 0);
  });
});

describe("OpenSpiel's MCTS as a bot", () => {
  it('is given the position that Finch observes', async () => {
    const [game, copy] = [await gameOf('ConnectFour-v0'), await gameOf('ConnectFour-v0')];
    const random = new Random(1);
    for (let round = 0; round < 30; round++) {
      for (let turn = game.reset(); !turn.terminated; ) {
        copy.reset();
        for (const move of movesTo(turn.observation)) copy.step(move);
        expect(copy.render()).toBe(game.render());
        turn = game.step(random.pick([0, 1, 2, 3, 4, 5, 6].filter((move) => turn.info.actionMask[move])));
      }
    }
  });

  it('beats itself with fewer rollouts, repeats for a seed, and ends when closed', async () => {
    const env = await makeEnv('ConnectFour-v0', { numEnvs: 4 });
    const bots = [1000, 10].map((rollouts) => mctsBot({ rollouts, seed: 1 }));
    const close = async () => void (await Promise.all(bots.map((bot) => bot.close())));
    onTestFinished(close);
    const play = () => playMatch(env, bots, { games: 12, seed: 1, openingMoves: 2 });
    const result = await play();
    expect(result.score).toBeGreaterThan(0.8);
    expect(await play()).toEqual(result);
    await close();
    await expect(play()).rejects.toThrow(/process has ended/);
  });
});
