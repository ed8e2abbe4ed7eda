// The report in Chromium, used by keyboard, by touch and with an unsteady mouse.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  createPopulation,
  finetuneLlmReasoning,
  GRPO,
  makeEnv,
  PPO,
  TournamentSelection,
  trainOnPolicy,
} from 'finch-rl';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { readRunFolder } from '#src/node/report/from-folder.js';
import { ROOT, SMALL } from '../support/helpers.js';
import { letterGym, tinyModel } from '../support/llm.js';
import { historyOf, longHistory, memberOf, writeReport } from '../support/report.js';
import {
  drawn,
  newPath,
  open,
  overflows,
  PHONE,
  painted,
  press,
  rowsOf,
  swipe,
  tabTo,
  tipOf,
} from '../support/report-browser.js';

const model = await tinyModel();
const CHART = '#fitness .u-over';
const QUIET = { workers: 0, verbose: false };
const openHistory = async (history, options, rest) => open(await writeReport(newPath(), history, rest), options);
const zoomOf = (page) => page.textContent('#fitness .zoom span');
const zoomButton = (page, name) => page.locator('#fitness').getByRole('button', { name });

async function failedRun(report) {
  const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
  const pop = createPopulation(PPO, { env, size: 3, seed: 1, ...SMALL });
  const onGeneration = ({ generation }) => generation === 4 && JSON.parse('');
  const settings = { env, pop, tournament: new TournamentSelection(), maxSteps: 640, evoSteps: 64, onGeneration };
  await expect(trainOnPolicy({ ...settings, report, ...QUIET })).rejects.toThrow('Training failed');
}

function languageRun(report) {
  const pop = createPopulation(GRPO, { model, size: 2, seed: 1, hp: { groupSize: 2, maxNewTokens: 3 } });
  const settings = { pop, env: letterGym(), tournament: new TournamentSelection(), maxSteps: 4, evoSteps: 1 };
  return finetuneLlmReasoning({ ...settings, evaluationInterval: 1, report, ...QUIET });
}

describe.each([
  ['live', 20, '.status.running', (path) => writeReport(path, longHistory(4, 20), { status: 'running' })],
  ['failed', 4, '.status.error', failedRun],
  ['long', 400, '.status.maxSteps', (path) => writeReport(path, longHistory(12, 400))],
  ['language', 4, '#samples', languageRun],
])('a %s run', (kind, count, mark, write) => {
  const folder = mkdtempSync(join(tmpdir(), 'finch-'));
  const path = join(folder, 'report.html');
  beforeAll(() => write(path));
  afterAll(() => rmSync(folder, { recursive: true }));
  const all = `Generations 1–${count} of ${count}`;

  it('is read by keyboard', async () => {
    const page = await open(path);
    expect(await page.locator(mark).count()).toBe(1);
    if (kind === 'live') await press(page, 'Tab', 'Enter');
    expect(await page.getByRole('button', { name: 'Refresh again' }).count()).toBe(Number(kind === 'live'));
    await tabTo(page, '#fitness .plot');
    await press(page, 'End', 'ArrowLeft');
    const fittest = await tipOf(page);
    expect(fittest).toContain(`in generation ${count - 1}`);
    await press(page, 'ArrowDown');
    expect((await tipOf(page)).match(/^#\d+/)[0]).not.toBe(fittest.match(/^#\d+/)[0]);
    await press(page, 'End', '+');
    expect([await zoomOf(page), await tipOf(page)]).toEqual([
      `Generations ${count / 2 + 1}–${count} of ${count}`,
      undefined,
    ]);
    await press(page, 'Home');
    expect(await zoomOf(page)).toBe(`Generations 1–${count / 2} of ${count}`);
    expect(await tipOf(page)).toMatch(/in generation 1\D/);
    await press(page, 'Shift+Tab', 'Enter');
    expect(await zoomOf(page)).toBe(all);

    await tabTo(page, '.tree');
    await press(page, 'ArrowLeft');
    expect(await tipOf(page)).toContain('the elite');
    await press(page, 'Home');
    await page.evaluate(() => new Promise(requestAnimationFrame));
    expect(await tipOf(page)).toMatch(/in generation 1\D/);
    await tabTo(page, '#schedule .plot');
    await press(page, 'ArrowRight');
    expect(await tipOf(page)).toContain('in generation 2elite’s line');
    await press(page, 'Escape');
    expect(await tipOf(page)).toBe(undefined);
  });

  it('is read by touch, on a phone', async () => {
    const page = await open(path, PHONE);
    if (kind === 'live') await page.getByRole('button', { name: 'Stop refreshing' }).tap();
    await zoomButton(page, 'Zoom in').tap();
    expect(await zoomOf(page)).toBe(`Generations ${count / 4 + 1}–${0.75 * count} of ${count}`);
    await zoomButton(page, 'Later generations').tap();
    expect(await page.textContent('#throughput .zoom span')).toBe(`Generations ${count / 2 + 1}–${count} of ${count}`);
    await zoomButton(page, 'All generations').tap();
    const { width } = await page.locator(CHART).boundingBox();
    await swipe(page, CHART, [0.4 * width, 90, 0.3 * width, 90], [0.6 * width, 90, 0.7 * width, 90]);
    expect(await zoomOf(page)).toBe(`Generations ${count / 4 + 1}–${0.75 * count} of ${count}`);
    await swipe(page, CHART, [width / 2, 90, width + 5, 90]);
    expect(await zoomOf(page)).toMatch(new RegExp(`\\D${0.75 * count} of`));
    expect(await zoomOf(page)).not.toContain(` ${count / 4 + 1}–`);

    const zoom = await zoomOf(page);
    await page.tap(CHART);
    expect(await tipOf(page)).toMatch(/^#\d+ in generation/);
    await swipe(page, CHART, [100, 150, 100, 90]);
    expect([await tipOf(page), await zoomOf(page)]).toEqual([undefined, zoom]);

    await page.tap('.tree', { position: { x: 150, y: 40 } });
    expect(await tipOf(page)).toMatch(/^#\d+ in generation/);
    await page.$eval('.tree', (tree) => tree.scrollBy(tree.scrollLeft > 0 ? -30 : 30, 0));
    await expect.poll(() => tipOf(page)).toBe(undefined);

    const fitness = await page.locator('#population th', { hasText: 'Fitness' }).boundingBox();
    expect([fitness.x + fitness.width < 300, await overflows(page)]).toEqual([true, false]);
  });
});

it('keeps the focus, the zoom and the marked generation when a live page refreshes', async () => {
  const [path, history] = [newPath(), longHistory(4, 30)];
  const page = await open(await writeReport(path, history.slice(0, 20), { status: 'running' }), {}, (blank) =>
    blank.clock.install(),
  );
  await tabTo(page, '#fitness .plot');
  await press(page, 'End', '+', 'ArrowLeft');
  await writeReport(path, history);
  await page.clock.fastForward(10_000);
  expect(await tipOf(page)).toContain('in generation 19');
  await page.clock.fastForward(20_000);
  await page.waitForSelector('.status.maxSteps');
  await drawn(page);
  await press(page, 'ArrowLeft');
  expect([await zoomOf(page), await tipOf(page)]).toEqual([
    'Generations 11–20 of 30',
    expect.stringContaining('in generation 18'),
  ]);
});

it('takes a slip of the mouse for a click, and a short drag for the generation under it', async () => {
  const page = await openHistory(longHistory(4, 10));
  const { x, y, width } = await page.locator(CHART).boundingBox();
  const drag = async (distance) => {
    await page.mouse.move(x + 0.37 * width, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + 0.37 * width + distance, y + 50);
    await page.mouse.up();
    return zoomOf(page);
  };
  expect([await drag(2), await drag(20)]).toEqual(['Generations 1–10 of 10', 'Generation 4 of 10']);
  await page.dblclick(CHART);
  expect(await zoomOf(page)).toBe('Generations 1–10 of 10');
});

it('shows each of four tied members, and the target and the best line of a single generation', async () => {
  const history = historyOf([[0, 1, 2, 3].map((id) => memberOf(id, null, 5))]);
  history[0].eliteId = 2;
  const page = await openHistory(history, {}, { config: { target: 8 } });
  for (const slot of [0, 1, 2, 3]) expect(await painted(page, '#fitness canvas', `member${slot}`)).toBeGreaterThan(20);
  expect(await painted(page, '#fitness canvas', 'elite')).toBeGreaterThan(900);
  expect(await painted(page, '#fitness canvas', 'muted')).toBeGreaterThan(300);
  await page.locator('#fitness .plot').press('ArrowDown');
  expect(await tipOf(page)).toMatch(/^#2 in generation 1: the elitefitness5tied with#0, #1 and #3/);
  const { x, y } = await page.locator('#fitness .marker').boundingBox();
  await page.mouse.move(x + 17, y + 7);
  expect(await tipOf(page)).toMatch(/^#0 in generation 1/);
});

it.each([
  [[5, 5, 5, 5], 'tied with all 3 others'],
  [[5, 7, 5, 1], 'shared rank 2 of 4 with 1 other'],
])('tells first scores of %j as a tie', async (scores, told) => {
  const rows = [
    scores.map((score, id) => memberOf(id, null, score)),
    [4, 5, 6, 7].map((id) => memberOf(id, 0, 10 + id)),
  ];
  expect(await (await openHistory(historyOf(rows))).textContent('#story')).toContain(`#0, which ${told} at first.`);
});

it("labels the elite's two scores, says where its line ends, and writes every id into the tree", async () => {
  const resampled = { mutation: 'resample', hp: { lr: 0.004, gamma: 0.98 } };
  const history = historyOf([
    [memberOf(0, null, -200), memberOf(1, null, -300)],
    [memberOf(0, null, -150), memberOf(2, 0, -110.4, resampled)],
    [memberOf(2, 0, -120, { hp: resampled.hp }), memberOf(3, 2, -130, { hp: resampled.hp })],
  ]);
  for (const record of history.slice(1)) record.eliteFitness = -102.3;
  const recordCanvasText = () => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.written = [];
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
      window.written.push(text);
      fillText.call(this, text, ...rest);
    };
  };
  const page = await open(await writeReport(newPath(), history), {}, (blank) => blank.addInitScript(recordCanvasText));
  expect(await page.textContent('.tile')).toBe('Elite fitness, confirmed−102.3−110.4 in generation 2');
  expect(await page.textContent('#story li')).toMatch(
    /scored −110.4 in that generation.*confirmed fitness.* is −102.3/,
  );
  expect(await page.textContent('#tree .legend')).toContain(
    'The elite, #2: −110.4 in generation 2, confirmed at −102.3',
  );
  await page.locator('.tree').press('ArrowLeft');
  expect(await tipOf(page)).toContain('fitness−110.4 in this generationconfirmed−102.3');
  expect(await page.textContent('#metrics figcaption span')).toBe('1 → 0.3333, up to generation 2');
  expect(await page.evaluate('written')).toEqual(expect.arrayContaining(['#2', '#3', '−110.4', 'lr ↑ +1']));
  expect((await rowsOf(page, 'population'))[0].slice(0, 2)).toEqual(['#2', '−120']);
});

it('opens the report data of version 1', async () => {
  const { history, ...rest } = await readRunFolder(join(ROOT, 'test/fixtures/formats/report-v1'));
  const page = await openHistory(history, {}, rest);
  await page.locator('#fitness .plot').press('End');
  expect(await tipOf(page)).toContain('in generation 2');
});
