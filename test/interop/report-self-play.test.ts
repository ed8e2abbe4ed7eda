import { join } from 'node:path';
import { createPopulation, makeEnv, PPO, TournamentSelection, trainSelfPlay } from 'finch-rl';
import { expect, it } from 'vitest';
import { finch } from '../cli/support.js';
import { scratch } from '../support/helpers.js';
import { historyOf, memberOf, writeReport } from '../support/report.js';
import { newPath, open, overflows, PHONE, painted, press, rowsOf, tabTo, tipOf } from '../support/report-browser.js';

it('shows the ratings, the matches and a game of a real run, from its folder', async () => {
  const [env, runDir, out] = [await makeEnv('TicTacToe-v0', { numEnvs: 16 }), scratch(), newPath()];
  const pop = createPopulation(PPO, { env, size: 3, seed: 1, hp: { learnStep: 512 }, net: { hidden: [16] } });
  const settings = { maxSteps: 4096, evoSteps: 1024, workers: 0, verbose: false, report: true };
  const { ratings } = await trainSelfPlay({ env, pop, tournament: new TournamentSelection(), runDir, ...settings });
  await finch(['report', runDir, '--out', out]);
  for (const path of [join(runDir, 'report.html'), out]) {
    const page = await open(path);
    const shown = (await rowsOf(page, 'matches')).map(([, rating]) => Number(rating.replace('−', '-')));
    expect(shown).toEqual(expect.arrayContaining([0, Math.round(ratings['member 0']) + 0]));
    expect(await page.innerText('main')).not.toMatch(/fitness|confirmed/i);
    expect(await painted(page, '#elites canvas', 'elite')).toBeGreaterThan(5);
    await tabTo(page, '#replay input');
    await press(page, 'End');
    expect(await page.locator('#replay pre').last().textContent()).toMatch(/(X.*){3}/s);
    expect(await page.locator('#replay figcaption').last().textContent()).toContain('the end');
  }
});

it.each(['light', 'dark'])(
  'stays true when the elite’s rating falls, on a phone in the %s scheme',
  async (colorScheme) => {
    const [first, second] = historyOf([
      [memberOf(0, null, 300), memberOf(1, null, 100)],
      [memberOf(0, null, 150), memberOf(2, 0, 90)],
    ]);
    const results = [
      { a: 'generation 1', b: 'member 0', score: 0.625, games: 8 },
      { a: 'member 1', b: 'random', score: 0.75, games: 4 },
      { a: 'member 1', b: 'opponent 0', score: 0.25, games: 4 },
    ];
    const ratings = { random: 0, 'member 0': 150, 'member 1': 90, 'generation 1': 200, 'opponent 0': 400 };
    const history = [
      { ...first, league: { ratings: { random: 0, 'generation 1': 300 }, results: [] } },
      { ...second, eliteId: 0, eliteFitness: 200, league: { ratings, results } },
    ];
    const config = { players: 2, totalSteps: 1e12, maxSteps: 4e11 };
    const page = await open(await writeReport(newPath(), history, { config }), { ...PHONE, colorScheme });
    expect(await page.textContent('#story')).toContain('in generation 1. It was rated 300 then, and is rated 200 now');
    expect(await page.textContent('#header')).not.toMatch(/of \d+B/);
    expect(await rowsOf(page, 'matches')).toEqual([
      ['opponent 0', '400', '', '', '', '75.04', ''],
      ['gen. 1the elite', '200', '', '', '62.58', '', ''],
      ['#0', '150', '', '37.58', '', '', ''],
      ['#2', '90', '25.04', '', '', '', '75.04'],
      ['random', '0', '', '', '', '25.04', ''],
    ]);
    expect(await overflows(page)).toBe(false);
    await tabTo(page, '#elites .plot');
    await press(page, 'Home');
    await expect.poll(() => tipOf(page)).toMatch(/rated now200.*rated then300/);
    await tabTo(page, '.matrix');
    await press(page, 'ArrowRight');
    await expect.poll(() => page.$eval('.matrix', ({ scrollLeft }) => scrollLeft)).toBeGreaterThan(0);
  },
);

it('has a game of the last elite when time ends the run', async () => {
  const [env, report] = [await makeEnv('KuhnPoker-v0', { numEnvs: 16 }), newPath()];
  const pop = createPopulation(PPO, { env, size: 2, seed: 1, net: { hidden: [8] }, hp: { learnStep: 256 } });
  await trainSelfPlay({ env, pop, report, maxSeconds: 1.5, evoSteps: 256, workers: 0, verbose: false });
  const page = await open(report);
  expect(await page.locator('#replay figcaption b').last().textContent()).toMatch(/^The elite/);
});
