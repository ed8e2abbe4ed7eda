import { checkEnv, makeEnv } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { exploitability, gameOf } from '../support/games.js';

/** Plays moves from the start, and in poker from a deal. */
async function play(id, moves, cards = undefined) {
  const game = await gameOf(id);
  game.reset({ seed: 0 });
  if (cards) game.setState({ cards, moves: [] });
  return { game, last: moves.map((move) => game.step(move)).at(-1) };
}
const flagsOf = ({ observation }) => [...observation.keys()].filter((i) => observation[i]);
const digits = (text) => Array.from(text, Number);

describe.each([
  ['TicTacToe-v0', 18, 9, false, '03142'],
  ['ConnectFour-v0', 84, 7, false, '0101010'],
  ['KuhnPoker-v0', 11, 2, true, '00'],
  ['LeducPoker-v0', 30, 3, true, '20'],
])('%s', (id, size, actions, hides, wholeGame) => {
  it('keeps the contract', async () => {
    const { observationSpace, actionSpace, hiddenInformation = false } = await gameOf(id);
    expect([observationSpace.size, actionSpace.n, hiddenInformation]).toEqual([size, actions, hides]);
    expect(await checkEnv(await makeEnv(id), { steps: 300 })).toEqual({ ok: true, errors: [], warnings: [] });
  });

  it('refuses options, what is no move, and a move after the end', async () => {
    await expect(makeEnv(id, { options: { size: 4 } })).rejects.toThrow(/unknown key "size"/);
    for (const move of [-1, actions, 0.5]) await expect(play(id, [move])).rejects.toThrow(/not a legal move/);
    await expect(play(id, [...digits(wholeGame), 1])).rejects.toThrow(/the game is over/);
  });
});

describe('the board games', () => {
  it('tic-tac-toe has the known numbers of won, lost and drawn games', async () => {
    const game = await gameOf('TicTacToe-v0');
    const counts = new Map();
    const count = ({ terminated, rewards, info }) => {
      if (terminated) return [1, -1, 0].map((reward) => Number(rewards[0] === reward));
      const [state, key, totals] = [game.getState(), game.render(), [0, 0, 0]];
      if (counts.has(key)) return counts.get(key);
      for (const move of [...info.actionMask.keys()].filter((cell) => info.actionMask[cell])) {
        for (const [i, games] of count(game.step(move)).entries()) totals[i] += games;
        game.setState(state);
      }
      counts.set(key, totals);
      return totals;
    };
    expect(count(game.reset())).toEqual([131_184, 77_904, 46_080]);
  });

  it.each([
    ['a column', '0101010', [1, -1]],
    ['three in a row', '00112255', [0, 0]],
    ['a row filled in the middle', '0011332', [1, -1]],
    ['a rising diagonal', '01122323363', [1, -1]],
    ['a falling diagonal of the second player', '065544343313', [-1, 1]],
    ['a row that wraps around the edge', '506106061', [0, 0]],
  ])('Connect Four scores %s', async (_, moves, rewards) => {
    const { last } = await play('ConnectFour-v0', digits(moves));
    expect(last).toMatchObject({ rewards, terminated: rewards[0] !== 0 });
  });

  it('Connect Four masks and refuses a full column', async () => {
    const { game, last } = await play('ConnectFour-v0', digits('333333'));
    expect([...last.info.actionMask]).toEqual([1, 1, 1, 0, 1, 1, 1]);
    expect(() => game.step(3)).toThrow(/3 is not a legal move/);
  });

  it("observe the mover's marks first, and render the moves that are left", async () => {
    const { game, last } = await play('TicTacToe-v0', [4, 0, 8]);
    expect([last.player, flagsOf(last)]).toEqual([1, [0, 9 + 4, 9 + 8]]);
    expect(game.render()).toBe('O 1 2\n3 X 5\n6 7 X');
  });
});

describe('the games of poker', () => {
  it.each([
    ['KuhnPoker-v0', [2, 0, 1], '00', 1],
    ['KuhnPoker-v0', [0, 2, 1], '10', 1],
    ['KuhnPoker-v0', [2, 0, 1], '010', -1],
    ['KuhnPoker-v0', [1, 2, 0], '011', -2],
    ['LeducPoker-v0', [4, 0, 2], '220', -3],
    ['LeducPoker-v0', [4, 0, 2], '1111', 1],
    ['LeducPoker-v0', [4, 0, 1], '221221', -13],
    ['LeducPoker-v0', [2, 3, 4], '2121', 0],
  ])('%s with the cards %j and the moves %s pays %i', async (id, cards, moves, won) => {
    const { last } = await play(id, digits(moves), cards);
    expect(last).toMatchObject({ terminated: true, rewards: [won, 0 - won] });
  });

  it('Leduc allows no fold without a bet, and two raises a round', async () => {
    expect((await play('LeducPoker-v0', [1])).last.info.actionMask).toEqual([0, 1, 1]);
    expect((await play('LeducPoker-v0', [2, 2])).last.info.actionMask).toEqual([1, 1, 0]);
  });

  it("Leduc shows neither the opponent's card nor the public one too early", async () => {
    const [first, second] = await Promise.all([
      play('LeducPoker-v0', [2], [0, 2, 4]),
      play('LeducPoker-v0', [2], [5, 2, 1]),
    ]);
    expect([flagsOf(first.last), first.game.render()]).toEqual([flagsOf(second.last), second.game.render()]);
  });

  it.each([
    ['KuhnPoker-v0', 6, 0.458333],
    ['LeducPoker-v0', 120, 2.373611],
  ])('%s has %i equally likely deals, and uniform play can be exploited by %d', async (id, deals, uniform) => {
    const game = await gameOf(id);
    const counts = new Map();
    for (let seed = 0; seed < 100 * deals; seed++) {
      game.reset({ seed });
      const deal = game.getState().cards.join();
      counts.set(deal, (counts.get(deal) ?? 0) + 1);
    }
    expect(counts.size).toBe(deals);
    for (const count of counts.values()) expect(Math.abs(count - 100)).toBeLessThan(45);
    const evenly = (_, { actionMask }) => actionMask.map((legal) => legal / actionMask.filter(Boolean).length);
    expect(exploitability(game, evenly)).toBeCloseTo(uniform, 5);
  });
});
