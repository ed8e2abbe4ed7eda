import { createPopulation, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { SMALL } from '../support/helpers.js';
import { dataOf, historyOf, longHistory, MARKUP, memberOf, writeReport } from '../support/report.js';
import { drawn, newPath, open, overflows, painted, rowsOf } from '../support/report-browser.js';
import './bridge-support.js';

async function train(env, options) {
  const report = newPath();
  const pop = createPopulation(PPO, { env, size: 3, seed: 1, ...SMALL });
  await trainOnPolicy({ env, pop, report, workers: 0, verbose: false, ...options });
  return report;
}

const FASTER = { hp: { lr: 0.0012, gamma: 0.99 } };
const WIDER = { ...FASTER, hidden: { actor: [80, 64] }, parameters: 5600 };
const STORY = historyOf([
  [memberOf(0, null, 20), memberOf(1, null, 10), memberOf(2, null, 5)],
  [
    memberOf(0, null, 22),
    memberOf(3, 1, 40, { mutation: 'lr', ...FASTER }),
    memberOf(4, 0, -Infinity, { mutation: 'parameters' }),
  ],
  [memberOf(3, 1, 45, FASTER), memberOf(6, 3, 90, { mutation: 'widen', ...WIDER }), memberOf(7, 3, 30, FASTER)],
]);

it('shows a real run on worker threads, and plays its replay', async () => {
  const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
  const page = await open(
    await train(env, { maxSteps: 1024, evoSteps: 256, workers: 2, tournament: new TournamentSelection() }),
  );
  expect(await page.title()).toBe('PPO on CartPole-v1 · Finch');
  expect(await page.$$eval('section', (all) => all.map(({ id }) => id).join(' '))).toBe(
    'story replay fitness tree schedule line outcomes metrics throughput population',
  );
  expect(await page.locator('#metrics figcaption b').allTextContents()).toEqual(
    expect.arrayContaining(['policyLoss', 'trainReturn']),
  );
  for (const id of ['schedule', 'metrics', 'throughput'])
    expect(await painted(page, `#${id} canvas`, 'accent')).toBeGreaterThan(5);

  const image = page.locator('#replay img').last();
  expect(await image.evaluate((img) => img.decode().then(() => img.naturalWidth))).toBe(400);
  const first = await image.getAttribute('src');
  await page.getByRole('button', { name: 'Play' }).click();
  await expect.poll(() => image.getAttribute('src'), { timeout: 30_000 }).not.toBe(first);
});

it('tells what evolution did', async () => {
  const page = await open(await writeReport(newPath(), STORY));
  expect(await page.locator('#story li').allTextContents()).toEqual([
    'The elite is #6 as it was in generation 3, with a fitness of 90.',
    'It descends from #1, which ranked 2 of 3 at first. Its line had 2 mutations: 1 hyperparameter and 1 architecture.',
    'From generation 3 on, every member descends from #1.',
    'Along its line, evolution took lr from 0.001 to 0.0012 and the hidden layers from 64×64 to 80×64.',
    'The median fitness went from 10 to 45.',
  ]);
  expect(await rowsOf(page, 'line')).toEqual([
    ['2', 'lr 0.001 → 0.0012', '10', '40'],
    ['3', 'widen: 64×64 → 80×64', '40', '90'],
  ]);
  expect(await rowsOf(page, 'outcomes')).toEqual([
    ['Hyperparameter', '1', '100%', '1'],
    ['Architecture', '1', '–', '1'],
    ['Weight noise', '1', '0%', '0'],
    ['No mutation', '1', '–', '0'],
  ]);
  expect(await page.locator('#schedule figcaption').allTextContents()).toEqual([
    'lr0.001 → 0.0012',
    'Parameters4,500 → 5,600',
  ]);

  await page.locator('.tree canvas').hover({ position: { x: 225, y: 150 } });
  expect(await page.textContent('.tip')).toMatch(/^#4 in generation 2fitnessdiverged/);
  for (const key of ['ArrowUp', 'ArrowUp']) await page.locator('.tree').press(key);
  expect(await page.textContent('.tip')).toMatch(/^#3 in generation 2.*copy of#1, fitness 10/);
  await page.locator('#fitness .u-over').hover({ position: { x: 900, y: 20 } });
  expect(await page.textContent('.tip')).toMatch(/^#6 in generation 3: the elite/);
});

it('follows the colour scheme, and fits a phone', async () => {
  const page = await open(await writeReport(newPath(), STORY));
  const background = () => page.$eval('body', (body) => getComputedStyle(body).backgroundColor);
  const expectDrawn = async () => {
    for (const id of ['fitness', 'tree'])
      await expect.poll(() => painted(page, `#${id} canvas`, 'architecture'), { timeout: 30_000 }).toBeGreaterThan(10);
  };
  const light = await background();
  await expectDrawn();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await background()).not.toBe(light);
  await expectDrawn();
  await page.setViewportSize({ width: 340, height: 700 });
  await expectDrawn();
  expect(await overflows(page)).toBe(false);
});

it('shows names, prompts, completions and frames as text', async () => {
  const named = (value) => ({
    mutation: MARKUP,
    hp: { [MARKUP]: value },
    metrics: { [MARKUP]: value, ['__proto__']: value },
  });
  const history = historyOf([[memberOf(0, null, 1, named(1))], [memberOf(1, 0, 2, named(2))]]);
  const said = [{ role: MARKUP, content: MARKUP }];
  const takes = [
    { generation: 1, id: 0, replay: { whole: true, frames: [{ kind: 'text', content: MARKUP, step: 0, earned: 0 }] } },
    {
      generation: 2,
      id: 1,
      samples: [{ prompt: said, reply: [{ role: 'assistant', content: 'x'.repeat(900) }, ...said], expected: MARKUP }],
    },
  ];
  const page = await open(await writeReport(newPath(), history, { config: { algo: MARKUP }, takes }), {
    viewport: { width: 340, height: 700 },
  });
  expect(await page.textContent('h1')).toBe(`${MARKUP} on Test-v0`);
  expect(await page.textContent('#replay pre')).toBe(MARKUP);
  expect(await page.locator('.said').allTextContents()).toEqual([MARKUP, MARKUP, 'x'.repeat(900), MARKUP]);
  expect(await page.locator('#metrics figcaption b').allTextContents()).toEqual([MARKUP, '__proto__']);
  expect([await page.locator('img[onerror]').count(), await page.evaluate('window.ran')]).toEqual([0, undefined]);
  expect(await overflows(page)).toBe(false);
});

const EXTREME = { hp: { lr: Infinity }, metrics: { loss: 1e300, gone: Number.NaN } };
it.each([
  ['no generation', [], 'No generation has finished'],
  ['one member in one generation', [[memberOf(0, null, 7)]], 'with a fitness of 7.'],
  ['no evolution', [1, 2].map((x) => [memberOf(0, null, x), memberOf(1, null, 0)]), 'each trained on its own'],
  ['extreme values', [[memberOf(0, null, -1e300, EXTREME), memberOf(1, null, Number.NaN)]], 'Diverged: 1 member'],
  ['no finite fitness', [[memberOf(0, null, -Infinity)]], 'Diverged: 1 member'],
])('draws a run with %s', async (_, rows, text) => {
  const page = await open(await writeReport(newPath(), historyOf(rows)));
  const shown = await page.innerText('main');
  expect(shown).toContain(text);
  expect(shown).not.toMatch(/NaN|undefined|null/);
});

it('draws 64 members over 1,000 generations, without an element for each', async () => {
  const page = await open(await writeReport(newPath(), longHistory(64, 1000)));
  expect(await page.locator('*').count()).toBeLessThan(10_000);
  await page.locator('.tree').press('ArrowLeft');
  expect(await page.textContent('.tip')).toContain('the elite');
  await page.getByRole('button', { name: 'Show the whole run' }).click();
  expect(await page.$eval('.tree', (tree) => tree.scrollWidth - tree.clientWidth)).toBe(0);
  expect(await painted(page, '.tree canvas', 'ink')).toBeGreaterThan(50);
});

it('refreshes while the run goes on, and keeps the place and the zoom', async () => {
  const [path, history] = [newPath(), longHistory(4, 30)];
  const page = await open(await writeReport(path, history.slice(0, 20), { status: 'running' }), {}, (blank) =>
    blank.clock.install(),
  );
  const firstInView = async () => {
    await page.locator('#fitness .u-over').hover({ position: { x: 5, y: 50 } });
    return (await page.textContent('.tip')).match(/generation (\d+)/)[1];
  };
  await page.evaluate('scrollTo(0, 300)');
  const { x, y, width } = await page.locator('#fitness .u-over').boundingBox();
  await page.mouse.move(x + 0.51 * width, y + 50);
  await page.mouse.down();
  await page.mouse.move(x + 0.9 * width, y + 50, { steps: 2 });
  await page.mouse.up();
  expect(await firstInView()).toBe('11');

  await writeReport(path, history);
  await page.clock.fastForward(5000);
  await page.waitForSelector('.status.maxSteps');
  await drawn(page);
  expect([await page.evaluate('scrollY'), await firstInView()]).toEqual([300, '11']);
  expect(await page.getByRole('button', { name: 'Stop refreshing' }).count()).toBe(0);
});

it('calls a run that has long been silent unfinished', async () => {
  const page = await open(await writeReport(newPath(), STORY, { status: 'running', at: Date.now() - 600_000 }));
  expect(await page.textContent('.status')).toBe('Unfinished');
});

it("replays a Gymnasium environment's pixels or text, if it has a render mode", async () => {
  const reportOf = async (options) => {
    const env = await makeEnv('gymnasium:drawn_envs:Fade-v0', { options });
    return train(env, { maxSteps: 6, evalLoop: 1 }).finally(() => env.close());
  };
  const page = await open(await reportOf({ render_mode: 'rgb_array' }));
  await page.getByRole('slider').fill('3');
  const pixel = await page.$eval('#replay img', async (img) => {
    await img.decode();
    const copy = new OffscreenCanvas(4, 2).getContext('2d');
    copy.drawImage(img, 0, 0);
    return [...copy.getImageData(3, 1, 1, 1).data];
  });
  expect(pixel).toEqual([150, 20, 30, 255]);
  expect(await page.textContent('#replay figcaption span')).toBe('return 3 at step 3, the end');
  expect(dataOf(await reportOf({ render_mode: 'ansi' })).takes[0].replay.frames[2].content).toBe('time 2');
  expect(dataOf(await reportOf({}))).toMatchObject({ takes: [], remark: expect.stringContaining('render') });
});
