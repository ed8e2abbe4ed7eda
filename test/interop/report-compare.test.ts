// The comparison of runs, the measures and a curriculum in Chromium.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { finch } from '../cli/support.js';
import { ROOT, SMALL, scratch } from '../support/helpers.js';
import Lander from '../support/measured-env.js';
import { dataOf, MARKUP } from '../support/report.js';
import { open, overflows, PHONE, painted, press, rowsOf, tabTo, tipOf } from '../support/report-browser.js';

const RELEASED = join(ROOT, 'test/fixtures/formats/report-v1');

async function trained(runDir, env, population, options = {}) {
  const pop = createPopulation(PPO, { env, size: 3, ...SMALL, ...population });
  const settings = { maxSteps: 768, evoSteps: 128, tournament: new TournamentSelection(), workers: 0, verbose: false };
  return (await trainOnPolicy({ env, pop, runDir, ...settings, ...options })).eliteFitness;
}

async function compared(folder, ...runs) {
  const { stdout, stderr } = await finch(['report', ...runs], { cwd: folder });
  expect(stdout, stderr).toBe('comparison.html\n');
  return join(folder, 'comparison.html');
}

it('draws runs that differ only by seed as a band, for keys, fingers and both colour schemes', async () => {
  const folder = scratch();
  const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
  const fitnesses = {};
  for (const lr of [0.0003, 0.003])
    for (const seed of [1, 2, 3])
      fitnesses[`${lr}-${seed}`] = await trained(join(folder, `${lr}-${seed}`), env, { seed, hp: { ...SMALL.hp, lr } });
  const path = await compared(folder, ...Object.keys(fitnesses));
  const expected = Object.values(fitnesses)
    .slice(3)
    .sort((a, b) => a - b);
  expect(dataOf(path).charts[0].bands[1].at(-1)).toEqual(expected.map((value) => expect.closeTo(value, 2)));

  const page = await open(path);
  expect(await rowsOf(page, 'differences')).toEqual([['hp.lr', '0.0003', '0.003']]);
  await tabTo(page, '#elite-fitness .plot');
  await press(page, 'End');
  expect(await tipOf(page)).toContain(`to ${Number(expected[2].toPrecision(4))})`);
  await press(page, '+');
  expect(await page.textContent('.zoom span')).not.toMatch(/^Steps 10–/);

  const phone = await open(path, { ...PHONE, colorScheme: 'dark' });
  await phone.tap('#elite-fitness .u-over');
  expect(await tipOf(phone)).toMatch(/^Elite fitness after [\d,]+ steps/);
  expect(await overflows(phone)).toBe(false);
  for (const each of [page, phone])
    for (const name of ['member0', 'member1']) expect(await painted(each, 'canvas', name)).toBeGreaterThan(20);
});

it('compares released folders, and keeps apart those whose seeds are equal or whose environments differ', async () => {
  const folder = scratch();
  const config = JSON.parse(readFileSync(join(RELEASED, 'config.json'), 'utf8'));
  const runs = {
    a: {},
    b: { seed: 2, workers: 4 },
    c: {},
    d: { seed: 3, envName: MARKUP, initHp: { key: 'hunter2' } },
  };
  for (const [name, changes] of Object.entries(runs)) {
    cpSync(RELEASED, join(folder, name), { recursive: true });
    writeFileSync(join(folder, name, 'config.json'), JSON.stringify({ ...config, ...changes }));
  }
  const path = await compared(folder, ...Object.keys(runs));
  const page = await open(path);
  expect((await rowsOf(page, 'runs')).map(([group, name]) => group + name)).toEqual(['Aa', 'Ab', 'Bc', 'Cd']);
  expect(await page.textContent('h1')).toContain(MARKUP);
  expect(readFileSync(path, 'utf8')).not.toContain('hunter2');
  expect((await finch(['report', 'a', './a'], { cwd: folder })).stderr).toContain('is given twice');
  expect((await finch(['report', 'a', 'b', '--checkpoints', 'a'], { cwd: folder })).stderr).toContain('one run');
});

it("marks a curriculum's changes, and charts the environment's measures", async () => {
  const runDir = scratch();
  const env = await makeEnv(Lander, { numEnvs: 2 });
  const curriculum = ({ generation }) =>
    generation % 2 === 0 ? { gravity: generation, apiKey: 'hunter2' } : undefined;
  await trained(runDir, env, { seed: 1 }, { curriculum, report: true });
  const page = await open(join(runDir, 'report.html'));
  expect(await rowsOf(page, 'curriculum')).toEqual([
    ['3', 'gravity', '2'],
    ['3', 'apiKey', '(not shown)'],
    ['5', 'gravity', '2 → 4'],
  ]);
  await tabTo(page, '#fitness .plot');
  await press(page, 'End', 'ArrowLeft');
  expect(await tipOf(page)).toContain('task: gravity2 → 4');
  expect(await page.textContent('#measures')).toMatch(/evalInfo.landed.*Constant: trainInfo.fuel 7/);
});
