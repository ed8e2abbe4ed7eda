// Self-play with the defaults, judged by opponents that it never trained against.
import { createPopulation, makeEnv, PPO, playMatch, searchPlayer, TournamentSelection, trainSelfPlay } from 'finch-rl';
import { expect, it, onTestFinished } from 'vitest';
import { gameOf, losingLines, minimax } from '../support/games.js';
import { mctsBot, spielExploitability } from '../support/open-spiel.js';

const SEEDS = [1, 2, 3, 4, 5];

/** Expects `passes` of the elites of four seeds in five, after `maxSteps` moves of each member. */
async function expectOfElites(id, maxSteps, passes) {
  const env = await makeEnv(id, { numEnvs: 64 });
  const passed = [];
  for (const seed of SEEDS) {
    const pop = createPopulation(PPO, { env, seed });
    const options = { maxSteps, workers: 2, verbose: false, tournament: new TournamentSelection() };
    passed.push(await passes((await trainSelfPlay({ env, pop, ...options })).elite, env));
  }
  expect(passed.filter(Boolean).length).toBeGreaterThanOrEqual(4);
}

function reported(name, value) {
  console.log(name, value);
  return value;
}

it('no sequence of moves beats the elite at tic-tac-toe', async () => {
  const game = await gameOf('TicTacToe-v0');
  await expectOfElites(
    'TicTacToe-v0',
    2_500_000,
    (elite) => reported('losing lines', losingLines(game, elite.act.bind(elite))) === 0,
  );
});

it.each([
  ['KuhnPoker-v0', 0.03, 4_000_000],
  ['LeducPoker-v0', 0.5, 2_500_000],
])('the exploitability in %s is at most %d, after %i steps', async (id, most, maxSteps) => {
  await expectOfElites(
    id,
    maxSteps,
    (elite) => reported(id, spielExploitability(id, elite.probabilities.bind(elite))) <= most,
  );
});

it('the Connect Four elite beats minimax and MCTS', { timeout: 3 * 3_600_000 }, async () => {
  const mcts = mctsBot({ rollouts: 1000, seed: 1 });
  onTestFinished(() => mcts.close());
  await expectOfElites('ConnectFour-v0', 4_000_000, async (elite, env) => {
    const scoreOf = async (name, players, games) =>
      reported(name, (await playMatch(env, players, { games, openingMoves: 2, seed: 1 })).score);
    const searching = searchPlayer(elite, { simulations: 1000 });
    return [
      (await scoreOf('policy against depth 2', [elite, minimax(2)], 400)) >= 0.6,
      (await scoreOf('search against depth 4', [searching, minimax(4)], 200)) >= 0.85,
      (await scoreOf('search against MCTS', [searching, mcts], 200)) > 0.5,
    ].every(Boolean);
  });
});
