import {
  Box,
  createPopulation,
  Discrete,
  DQN,
  makeEnv,
  PPO,
  playMatch,
  Random,
  searchPlayer,
  trainSelfPlay,
} from 'finch-rl';
import { expect, it } from 'vitest';
import { agentOf, exported } from '../export/cases.js';
import { gameOf, losingLines, minimax } from '../support/games.js';

const untrained = (env, algorithm = PPO) =>
  createPopulation(algorithm, { env, size: 1, seed: 1, net: { hidden: [8] } })[0];

/**
 * A game of two choices, from a tree. A position is `{ player, rewards, next }`, and is final without `next`. A function
 * in its place is a chance event, which gets a uniform number from the generator in the game's state.
 */
function treeGame(root, players = 2) {
  let [position, random] = [root, new Random(1)];
  const ids = new Map();
  return {
    players,
    step(move) {
      const next = position.next[move];
      position = typeof next === 'function' ? next(random.uniform()) : next;
      if (!ids.has(position)) ids.set(position, ids.size);
      const { player = 0, rewards = new Array(players).fill(0) } = position;
      return { player, rewards, observation: [ids.get(position)], terminated: !position.next, truncated: false };
    },
    getState: () => ({ position, generator: random.getState() }),
    setState(state) {
      [position, random] = [state.position, new Random(state.generator)];
    },
    seed(seed) {
      random = new Random(seed);
    },
  };
}

// Its critic gives 0 everywhere, so only the search can find the move.
const blank = await agentOf(PPO, new Box({ low: 0, high: 99, shape: [1] }), new Discrete(2));
const zeros = Object.entries(blank.weights()).map(([name, weights]) => [name, weights.fill(0)]);
const neutral = blank.clone({ weights: Object.fromEntries(zeros) });
const choose = (game, random = new Random(2)) =>
  searchPlayer(neutral, { simulations: 400 })([99], {}, random, { game, player: 0 });
const end = (...rewards) => ({ rewards });
const turn = (player, ...next) => ({ player, next });

it('never loses tic-tac-toe with an untrained agent, which loses by itself', async () => {
  const game = await gameOf('TicTacToe-v0');
  const agent = untrained(game);
  const bot = searchPlayer(agent, { simulations: 1000 });
  const act = (observation, info) =>
    bot(observation, info, undefined, { game, player: observation.reduce((a, b) => a + b) % 2 });
  expect(losingLines(game, act)).toBe(0);
  expect(losingLines(game, (observation, options) => agent.act(observation, options))).toBeGreaterThan(0);
});

it('plays the same match as an agent and as a module, and beats a shallow minimax', async () => {
  const env = await makeEnv('ConnectFour-v0');
  const agent = untrained(env);
  const match = (policy) => playMatch(env, [searchPlayer(policy), minimax(1)], { games: 10, seed: 1, openingMoves: 2 });
  const result = await match(agent);
  expect(result.score).toBeGreaterThan(0.8);
  expect(await match(await exported(agent))).toEqual(result);
});

it("is an opponent in training, with a Q-learner's values", async () => {
  const env = await makeEnv('TicTacToe-v0', { numEnvs: 4 });
  const pop = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [8] } });
  const bot = searchPlayer(untrained(env, DQN), { simulations: 4 });
  let moves = 0;
  const counted = (...args) => ++moves && bot(...args);
  await trainSelfPlay({ env, pop, totalSteps: 3000, opponents: [counted], verbose: false });
  expect(moves).toBeGreaterThan(0);
});

it.each([
  ['a second move in a row', 2, turn(0, end(1, -1), end(-1, 1)), end(0, 0)],
  [
    'a third player, who plays for itself',
    3,
    turn(2, end(1, -2, 1), end(-1, 2, -1)),
    turn(1, end(1, -2, 1), end(-1, 2, -1)),
  ],
  ['rewards on the way', 2, { ...turn(1, end(-1, 1), end(-2, 2)), rewards: [5, -5] }, end(1, -1)],
  ['a larger win that comes later', 2, turn(1, end(5, -5), end(4, -4)), end(1, -1)],
])('finds the better move, with %s', async (_, players, better, worse) => {
  expect(choose(treeGame(turn(0, better, worse), players))).toBe(0);
  const game = treeGame(turn(0, worse, better), players);
  const before = game.getState();
  await expect(choose({ ...game, step: async (move) => game.step(move) })).resolves.toBe(1);
  expect(game.getState()).toEqual(before);
});

it('weighs chance by its odds, whatever the next roll is', () => {
  for (const [odds, best] of [
    [0.3, 0],
    [0.7, 1],
  ]) {
    for (let seed = 0; seed < 10; seed++) {
      const [win, loss] = [end(1, -1), end(-1, 1)];
      const game = treeGame(turn(0, end(0, 0), (roll) => (roll < odds ? win : loss)));
      game.seed(seed);
      const before = game.getState();
      expect(choose({ ...game, reseed: game.seed }, new Random(`bot ${seed}`))).toBe(best);
      expect(game.getState()).toEqual(before);
    }
  }
});

it('restores the game if a step fails, and names what it refuses', async () => {
  const game = treeGame(turn(0, turn(1, end(0, NaN), end(0, NaN)), end(0, 0)));
  const before = game.getState();
  expect(() => choose(game)).toThrow('player 1 the reward NaN');
  await expect(choose({ ...game, step: async (move) => game.step(move) })).rejects.toThrow('the reward NaN');
  expect(game.getState()).toEqual(before);
  expect(() => choose({ ...game, hiddenInformation: true })).toThrow('hiddenInformation');
  expect(() => choose({ ...game, setState: undefined })).toThrow('getState and setState');
  expect(() => choose({ ...game, getState: () => ({ dice: { rng: 1 } }) })).toThrow('Give the game reseed');
  expect(() => searchPlayer(neutral, { simulations: 0 })).toThrow('simulations must be');
  expect(() => searchPlayer(neutral, { depth: 2 })).toThrow('unknown option "depth"');
  expect(() => searchPlayer({})).toThrow('expected an agent or an exported module');
  const continuous = await agentOf(PPO, new Discrete(2), new Box({ low: 0, high: 1, shape: [1] }));
  expect(() => searchPlayer(continuous)).toThrow('not Discrete');
  const policy = await exported(continuous);
  expect(() => searchPlayer(policy)).toThrow("this module can't search");
});
