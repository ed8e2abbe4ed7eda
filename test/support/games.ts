// Judges of a policy that play no part in its training: exhaustive search, minimax, and an exact best response.
import { makeEnv } from 'finch-rl';

export const gameOf = async (id) => (await makeEnv(id)).games()[0];

const legalMoves = ({ info }) => [...info.actionMask.keys()].filter((move) => info.actionMask[move]);

/** Calls `visit` with the result of each of the moves, and puts the game back after each. */
function afterEach(game, moves, visit) {
  const state = game.getState();
  return moves.map((move) => {
    const value = visit(game.step(move), move);
    game.setState(state);
    return value;
  });
}

/** How many sequences of moves beat `act`, over both seats of a game without chance. */
export function losingLines(game, act) {
  const count = (turn, seat) => {
    if (turn.terminated) return Number(turn.rewards[seat] < 0);
    const moves =
      turn.player === seat ? [act(turn.observation, { actionMask: turn.info.actionMask })] : legalMoves(turn);
    return afterEach(game, moves, (next) => count(next, seat)).reduce((a, b) => a + b);
  };
  return count(game.reset(), 0) + count(game.reset(), 1);
}

/** A bot that looks `depth` moves ahead, prefers the quicker win and the slower loss, and breaks ties at random. */
export function minimax(depth) {
  const values = (game, turn, left) => {
    const { player } = turn;
    return afterEach(game, legalMoves(turn), (next) => {
      if (next.terminated) return left * next.rewards[player];
      return left === 1 ? 0 : -Math.max(...values(game, next, left - 1));
    });
  };
  return (_observation, info, random, { game, player }) => {
    const moves = legalMoves({ info });
    const scores = values(game, { player, info }, depth);
    return random.pick(moves.filter((_, i) => scores[i] === Math.max(...scores)));
  };
}

/** The mean over both seats of what a best response wins from `probabilities`, in a built-in game of poker. */
export function exploitability(game, probabilities) {
  const deck = [...Array(game.actionSpace.n === 2 ? 3 : 6).keys()];
  const deals = deck
    .flatMap((a) => deck.flatMap((b) => deck.map((c) => [a, b, c])))
    .filter((deal) => new Set(deal).size === 3);
  const policies = new Map();
  // Each history is a deal with the opponent's chance of having played so. They all share their moves.
  const best = (seat, moves, histories) => {
    const turns = histories.map(({ cards, chance }) => {
      game.setState({ cards, moves: moves.slice(0, -1) });
      const { observation, info, ...rest } = moves.length > 0 ? game.step(moves.at(-1)) : game.turn();
      return { ...rest, info, cards, chance, observation: observation.slice(), key: observation.join('') };
    });
    const [first] = turns;
    if (first.terminated) return turns.reduce((total, { chance, rewards }) => total + chance * rewards[seat], 0);
    const legal = legalMoves(first);
    if (first.player === seat)
      return [...new Set(turns.map(({ key }) => key))]
        .map((seen) =>
          Math.max(
            ...legal.map((move) =>
              best(
                seat,
                [...moves, move],
                turns.filter(({ key }) => key === seen),
              ),
            ),
          ),
        )
        .reduce((a, b) => a + b);
    for (const { key, observation, info } of turns)
      if (!policies.has(key)) policies.set(key, probabilities(observation, { actionMask: info.actionMask }));
    const after = (move) =>
      turns.map(({ cards, chance, key }) => ({ cards, chance: chance * policies.get(key)[move] }));
    return legal.reduce((total, move) => total + best(seat, [...moves, move], after(move)), 0);
  };
  const start = deals.map((cards) => ({ cards, chance: 1 / deals.length }));
  return (best(0, [], start) + best(1, [], start)) / 2;
}
