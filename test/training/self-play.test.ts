import { join } from 'node:path';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { fitRatings } from '#src/games/ratings.js';
import { thinned } from '#src/training/self-play/league.js';
import { Nim, RockPaperScissors } from '../modules/games.js';
import { bitsOf, captureWarnings, moduleUrl, ROOT, scratch } from '../support/helpers.js';

const { createPopulation, DQN, makeEnv, PPO, playMatch, RainbowDQN, TournamentSelection, trainSelfPlay } = finch;
const gameOf = (exportName, settings = {}) => makeEnv(moduleUrl('games.js'), { exportName, numEnvs: 16, ...settings });
const anyMove = (_, { actionMask }, random) => random.pick([...actionMask.keys()].filter((move) => actionMask[move]));
const SMALL = { PPO: { learnStep: 512, batchSize: 128 }, DQN: { learnStep: 16 }, RainbowDQN: { learnStep: 32 } };

function train(env, { algorithm = PPO, size = 2, seed = 1, hp = {}, ...options } = {}) {
  const pop = createPopulation(algorithm, {
    env,
    size,
    seed,
    hp: { ...SMALL[algorithm.name], ...hp },
    net: { hidden: [32] },
  });
  return trainSelfPlay({ env, pop, tournament: new TournamentSelection(), workers: 0, verbose: false, ...options });
}

describe('self-play', () => {
  it.each([PPO, DQN, RainbowDQN])('teaches $name the winning moves of Nim', async (algorithm) => {
    const { elite, totalSteps, ratings } = await train(await gameOf('Nim'), { algorithm, totalSteps: 50_000 });
    // The winning move leaves a multiple of four.
    const heaps = [1, 2, 3, 5, 6, 7, 9];
    expect(heaps.map((heap) => elite.act(heap, { actionMask: Nim.maskOf(heap) }) + 1)).toEqual(
      heaps.map((heap) => heap % 4),
    );
    expect(Math.abs(totalSteps / 50_000 - 1)).toBeLessThan(0.02);
    expect(ratings.random).toBe(0);
    expect(ratings.elite).toBeGreaterThan(150);
  });

  it('credits a move with what its player earns until its next turn, with three players and double moves', async () => {
    const { elite } = await train(await gameOf('Relay'), { totalSteps: 30_000 });
    expect([0, 1, 2].map((seat) => elite.act(2 * seat))).toEqual([0, 1, 2]);
  });

  it('keeps the ratings of a cyclic game level, and its elite mixed', async () => {
    const { elite, fitnesses } = await train(await gameOf('RockPaperScissors'), {
      size: 4,
      totalSteps: 200_000,
      hp: { learnStep: 4096, batchSize: 512 },
    });
    expect(Math.max(...fitnesses.flat().map(Math.abs))).toBeLessThan(80);
    for (const probability of elite.probabilities(0)) expect(Math.abs(probability - 1 / 3)).toBeLessThan(0.12);
  });

  it.each([PPO, DQN])(
    'gives $name the same bits on workers and across a resume, with opponents of every kind',
    async (algorithm) => {
      const [env, runDir] = [await gameOf('Nim'), scratch()];
      const [other] = createPopulation(algorithm === PPO ? DQN : PPO, { env, size: 1, seed: 2 });
      const opponents = [other, { module: moduleUrl('games.js'), exportName: 'takeOne' }];
      const options = { algorithm, size: 3, maxSteps: 3200, evoSteps: 640, opponents, archiveSize: 2 };
      const whole = await train(env, options);
      expect(Object.keys(whole.ratings)).toEqual(expect.arrayContaining(['opponent 0', 'opponent 1', 'member 2']));
      const stop = new AbortController();
      const onGeneration = ({ generation }) => generation === 3 && stop.abort();
      await train(env, { ...options, runDir, workers: 2, signal: stop.signal, onGeneration });
      expect(bitsOf(await train(env, { ...options, resume: runDir }))).toEqual(bitsOf(whole));
    },
  );

  it('goes on from a checkpoint of format version 1', async () => {
    const resume = join(ROOT, 'test/fixtures/formats/self-play-checkpoint-v1.safetensors');
    const { fitnesses, ratings } = await train(await gameOf('Nim'), { resume, maxSteps: 1920, evoSteps: 640 });
    expect([fitnesses.length, Object.keys(ratings)]).toEqual([3, expect.arrayContaining(['generation 1', 'elite'])]);
  });

  it.each([
    [0, 3],
    [1, 1],
  ])(
    'with %d spoiled members after the first generation, the title is that of generation %d',
    async (spoiled, generation) => {
      const env = await gameOf('Nim');
      const { elite } = await train(env, { totalSteps: 30_000 });
      const [untrained] = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [32] } });
      const mutation = {
        mutate: (pop) => pop.map((each) => (spoiled ? each.clone({ weights: untrained.weights() }) : each)),
      };
      const options = { env, pop: [elite.clone({ hp: { lr: 0 } })], mutation, maxSteps: 3 * 16_000, evoSteps: 16_000 };
      const result = await trainSelfPlay({ ...options, workers: 0, verbose: false });
      expect(result.elite.steps - elite.steps).toBe(generation * 16_000);
    },
  );

  it('trains mostly against the opponent that it loses to', async () => {
    const calls = { strong: 0, weak: 0 };
    const strong = (heap) => Math.max(0, (heap % 4) - 1) + 0 * calls.strong++;
    const weak = (heap) => (heap % 4 === 1 && heap > 1 ? 1 : 0) + 0 * calls.weak++;
    const options = { opponents: [strong, weak], opponentShare: 1, hp: { lr: 0 }, maxSteps: 6400, evoSteps: 640 };
    await train(await gameOf('Nim'), options);
    expect(calls.strong).toBeGreaterThan(3 * calls.weak);
  });
});

it('ratings are those that produced the results, and the archive spans the run', () => {
  const scoreOf = (lead) => 1 / (1 + 10 ** (-lead / 400));
  const results = [
    { a: 'b', b: 'a', score: scoreOf(200), games: 1e7 },
    { a: 'b', b: 'c', score: scoreOf(-350), games: 1e7 },
  ];
  expect(fitRatings(results, 'a')).toEqual({ a: 0, b: expect.closeTo(200, 1), c: expect.closeTo(550, 1) });
  let archive = [];
  for (let generation = 1; generation <= 100; generation++) archive = thinned([...archive, { generation }], 8);
  const kept = archive.map(({ generation }) => generation);
  expect([kept.length, kept.at(-1)]).toEqual([8, 100]);
  expect(Math.max(...kept.map((generation, i) => generation - (kept[i - 1] ?? 0)))).toBeLessThan(34);
});

describe('playMatch', () => {
  const best = (heap) => Math.max(0, (heap % 4) - 1);

  it('swaps the seats, and gives the same result on any number of copies, at once', async () => {
    const [one, many] = [await gameOf('Nim', { numEnvs: 1 }), await gameOf('Nim')];
    expect(await playMatch(many, [best, best], { games: 40 })).toMatchObject({ wins: 20, losses: 20, meanReturn: 0 });
    const results = await Promise.all(
      [one, many, many].map((env) => playMatch(env, [best, anyMove], { games: 100, seed: 1 })),
    );
    expect(results).toEqual([results[0], results[0], results[0]]);
    expect(results[0].score).toBeGreaterThan(0.85);
  });

  it("gives Wilson's interval", async () => {
    const { interval, draws } = await playMatch(new RockPaperScissors(), [() => 1, () => 1], { games: 100 });
    expect([draws, interval]).toEqual([100, [expect.closeTo(0.4038, 4), expect.closeTo(0.5962, 4)]]);
  });
});

describe('bad input is named', () => {
  const changed = (change) => () => {
    const game = new Nim();
    const step = game.step.bind(game);
    return Object.assign(game, { step: (action) => ({ ...step(action), ...change }) });
  };

  it.each([
    [{ player: 2 }, /gave the player 2, but the players are 0 to 1/],
    [{ rewards: [0] }, /one for each of the 2 players/],
    [{ rewards: [0, Number.NaN] }, /player 1 the reward NaN/],
    [{ info: { actionMask: [0, 0, 0] } }, /player 1 is to move, and .* leaves no legal action/],
    [{ terminated: false, observation: 9, info: {} }, /has not ended/],
  ])('a step that gives %j', async (change, cause) => {
    captureWarnings();
    await expect(train(await makeEnv(changed(change)), { maxSteps: 16, evoSteps: 16 })).rejects.toThrow(cause);
  });

  it.each([
    { hp: { randomHold: 5 } },
    { hp: { randomHold: { from: 1, to: 5 } } },
    { search: { randomHold: { min: 1, max: 5 } } },
  ])('random moves that are held, by %j', async (options) => {
    const env = await gameOf('Nim');
    const pop = createPopulation(DQN, { env, size: 1, ...options });
    await expect(trainSelfPlay({ env, pop, maxSteps: 64, workers: 0 })).rejects.toThrow('hp.randomHold must be 1');
  });

  it("a bot's illegal or missing move", async () => {
    const env = await makeEnv('TicTacToe-v0');
    const corner = () => 0;
    await expect(playMatch(env, [corner, anyMove])).rejects.toThrow(/the bot corner made the illegal move 0/);
    await expect(playMatch(env, [() => {}, anyMove])).rejects.toThrow(/gave no move.*got undefined/);
  });

  it('the wrong function for an environment', async () => {
    const [game, cart, rivals] = [await gameOf('Nim'), await makeEnv('CartPole-v1'), await gameOf('RockPaperScissors')];
    for (const env of [game, rivals]) {
      const pop = createPopulation(PPO, { env, size: 1 });
      await expect(finch.trainOnPolicy({ env, pop })).rejects.toThrow(/[uU]se trainSelfPlay/);
      await expect(finch.evaluate(pop[0], env)).rejects.toThrow(/[uU]se playMatch/);
    }
    await expect(train(cart)).rejects.toThrow(/not a TurnEnv.*Use trainOnPolicy/);
    await expect(train(game, { fitness: () => 0 })).rejects.toThrow(/unknown key "fitness"/);
    await expect(train(game, { hp: { recurrent: true } })).rejects.toThrow(/recurrent agent can't play/);
  });
});

it('an Env that has a number of players for its own purposes is still an Env', async () => {
  captureWarnings();
  const table = () => ({
    players: 4,
    observationSpace: new finch.Discrete(1),
    actionSpace: new finch.Discrete(2),
    reset: () => ({ observation: 0 }),
    step: () => ({ observation: 0, reward: 3, terminated: true, truncated: false }),
  });
  for (const env of [table(), await makeEnv(table)])
    expect((await finch.evaluate(createPopulation(PPO, { env, size: 1 })[0], env)).mean).toBe(3);
});
