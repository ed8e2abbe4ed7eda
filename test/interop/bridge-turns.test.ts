import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { checkEnv, createPopulation, DQN, makeEnv, PPO, playMatch, trainSelfPlay } from 'finch-rl';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { bitsOf, SMALL } from '../support/helpers.js';
import { FOLDER, PYTHON } from './bridge-support.js';

const [CONNECT_FOUR, TIC_TAC_TOE, LEDUC, TEXAS] = [
  'connect_four_v3',
  'tictactoe_v3',
  'leduc_holdem_v4',
  'texas_holdem_v4',
].map((name) => `pettingzoo.classic.${name}`);
const KNOCKOUT = 'bridge_turns';
const OPTIONS = { [CONNECT_FOUR]: {}, [TIC_TAC_TOE]: {}, [LEDUC]: {}, [TEXAS]: { num_players: 3 }, [KNOCKOUT]: {} };

const IN_PYTHON = JSON.parse(
  execFileSync(PYTHON, [join(FOLDER, 'bridge_turns_reference.py')], {
    input: JSON.stringify(OPTIONS),
    env: { ...process.env, PYGAME_HIDE_SUPPORT_PROMPT: '1' },
    maxBuffer: 2 ** 26,
  }),
);

// It keeps one child alive for the whole file.
const kept = await makeEnv(`pettingzoo:${KNOCKOUT}`);
afterAll(() => kept.close());

async function open(module, options = {}, numEnvs = 1) {
  const env = await makeEnv(`pettingzoo:${module}`, { options, numEnvs });
  onTestFinished(() => env.close());
  return env;
}

/** Makes the moves of games that plain Python played, and expects the same turns. `scale` multiplies the rewards. */
async function expectSameGames(env, games, scale = 1) {
  const [game] = env.games();
  for (const expected of games) {
    const [turns, returns] = [[], new Array(env.players).fill(0)];
    let result = await game.reset({ seed: expected.seed });
    for (const { move } of expected.turns) {
      const { player, observation, info, terminated, truncated } = result;
      expect(terminated || truncated).toBeFalsy();
      const mask = Array.from(info.actionMask, Number);
      turns.push({ player, observation: Array.from(observation, Number), mask, earned: returns[player], move });
      result = await game.step(move);
      for (const seat of returns.keys()) returns[seat] += result.rewards[seat] / scale;
    }
    expect({ seed: expected.seed, turns, returns, truncated: result.truncated }).toEqual(expected);
    expect(result.terminated).toBe(!expected.truncated);
  }
}

describe("PettingZoo's turn-based games", () => {
  it.each([
    [CONNECT_FOUR, 2, false],
    [TIC_TAC_TOE, 2, false],
    [LEDUC, 2, true],
    [TEXAS, 3, true],
    [KNOCKOUT, 3, true],
  ])('%s plays as in Python', async (module, players, hiddenInformation) => {
    const env = await open(module, OPTIONS[module]);
    expect(env.games()[0]).toMatchObject({ players, hiddenInformation });
    await expectSameGames(env, IN_PYTHON[module]);
    expect(await checkEnv(env, { steps: 100 })).toEqual({ ok: true, errors: [], warnings: [] });
  });

  it('are compared on games with second moves, dead steps and both kinds of ending', () => {
    const games = IN_PYTHON[KNOCKOUT];
    const earlyMoves = games.flatMap(({ turns }) => turns.slice(0, -1).map(({ move }) => move));
    expect(new Set(earlyMoves)).toEqual(new Set([0, 1, 2]));
    expect(new Set(games.map(({ truncated }) => truncated))).toEqual(new Set([true, false]));
  });

  it.each([
    [CONNECT_FOUR, false],
    [CONNECT_FOUR, true],
    [KNOCKOUT, false],
    [KNOCKOUT, true],
  ])('%s plays the same through the converter, with a wrapper: %s', async (game, doubled) => {
    await expectSameGames(await open('bridge_converted', { game, doubled }), IN_PYTHON[game], doubled ? 2 : 1);
  });

  it('stay a ParallelEnv if the module has one in which every agent can act', async () => {
    for (const env of [await open('pettingzoo.classic.rps_v2'), await open('bridge_converted', { game: LEDUC })])
      expect([env.players, env.possibleAgents]).toEqual([undefined, ['player_0', 'player_1']]);
  });

  it('take hiddenInformation from the metadata', async () => {
    expect((await open(KNOCKOUT, { hides: false })).games()[0].hiddenInformation).toBe(false);
  });

  it('render text and pixels', async () => {
    const text = await open(KNOCKOUT, { render_mode: 'ansi' });
    await text.reset();
    await text.step([0]);
    expect(await text.render()).toBe('1 moves');
    const pixels = await open(CONNECT_FOUR, { render_mode: 'rgb_array', screen_scaling: 1 });
    await pixels.reset();
    const empty = await pixels.render();
    await pixels.step([3]);
    expect(empty.data).toHaveLength(4 * empty.width * empty.height);
    expect(Buffer.compare((await pixels.render()).data, empty.data)).not.toBe(0);
  });

  it.each([
    [{ fault: 'spaces' }, /need the same action_space, but ann has Discrete\(3\) and cy has Discrete\(4\)/],
    [{ hides: 'no' }, /hidden_information'\] must be True or False/],
  ])('are refused with %j', (options, message) => expect(open(KNOCKOUT, options)).rejects.toThrow(message));

  it.each([
    ['reward', /at step 1 of an episode: rewards has no entry for bob/],
    ['player', /agent_selection is 'dan', which is not in possible_agents/],
    ['stays', /has left the game, but step\(None\) does not remove it/],
  ])('have the fault "%s" named', async (fault, message) => {
    expect((await checkEnv(await open(KNOCKOUT, { fault }))).errors).toEqual([expect.stringMatching(message)]);
  });
});

describe('self-play through the bridge', () => {
  const firstLegal = (_observation, { actionMask }) => Array.from(actionMask).findIndex(Boolean);
  const train = (env, algorithm, settings, workers) => {
    const pop = createPopulation(algorithm, { env, size: 2, seed: 1, ...settings });
    return trainSelfPlay({ env, pop, maxSteps: 1024, evoSteps: 512, seed: 1, workers, verbose: false });
  };

  it('gives the same bits inline and on threads', async () => {
    const env = await open('bridge_converted', { game: TIC_TAC_TOE }, 8);
    expect(bitsOf(await train(env, PPO, SMALL, 2))).toEqual(bitsOf(await train(env, PPO, SMALL, 0)));
  });

  it("reads a board's channels as its last axis", async () => {
    const env = await open(CONNECT_FOUR, {}, 8);
    const [guessed, told] = [
      await train(env, PPO, SMALL, 0),
      await train(env, PPO, { ...SMALL, swapChannels: true }, 0),
    ];
    const [game] = env.games();
    await game.reset({ seed: 0 });
    const { observation } = await game.step(3);
    expect(guessed.elite.value(observation)).toBe(told.elite.value(observation));
  });

  it.each([
    [CONNECT_FOUR, PPO, SMALL],
    [LEDUC, PPO, SMALL],
    [KNOCKOUT, DQN, { net: SMALL.net }],
  ])('trains on %s, and the elite plays a match', async (module, algorithm, settings) => {
    const env = await open(module, {}, 8);
    const { elite } = await train(env, algorithm, settings, 0);
    expect(elite.steps).toBeGreaterThanOrEqual(512);
    const { wins, draws, losses } = await playMatch(env, [elite, firstLegal], { games: 12, seed: 1 });
    expect(wins + draws + losses).toBe(12);
  });
});
