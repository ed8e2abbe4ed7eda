import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Random } from 'finch-rl';
import { expect, it, onTestFinished } from 'vitest';
import { ConnectFour } from '../../examples/connect-four/game.js';
import { gameOf } from '../support/games.js';
import { ROOT, scratch } from '../support/helpers.js';
import { browser } from '../support/report-browser.js';

it("has the built-in game's rules and observations", async () => {
  const [builtIn, random] = [await gameOf('ConnectFour-v0'), new Random(1)];
  const shown = ({ player, observation, rewards, terminated, info }) =>
    [player, ...observation, ...rewards, terminated, ...(terminated ? [] : info.actionMask)].map(Number);
  for (let round = 0; round < 200; round++) {
    const game = new ConnectFour();
    for (let turn = builtIn.reset(); !turn.terminated; ) {
      const move = random.pick([0, 1, 2, 3, 4, 5, 6].filter((column) => turn.info.actionMask[column]));
      turn = builtIn.step(move);
      expect(shown(game.step(move))).toEqual(shown(turn));
    }
  }
});

function serve() {
  const loader = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
  const script = join(ROOT, 'examples/connect-four/serve.ts');
  const child = spawn(process.execPath, ['--import', loader, script, '--steps', '20000'], { cwd: scratch() });
  onTestFinished(() => void child.kill('SIGKILL'));
  return new Promise<string>((resolve, reject) => {
    let output = '';
    const read = (data) => {
      output += data;
      const found = output.match(/(http:\S+)\s/);
      if (found) resolve(found[1]);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', read);
    child.on('close', () => reject(new Error(output)));
  });
}

it('trains a bot, and a person plays it by mouse, touch and keyboard at each level', async () => {
  const address = await serve();
  const page = await browser.newPage({ viewport: { width: 360, height: 700 }, hasTouch: true });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  await page.clock.install({ time: 0 });
  await page.goto(address);
  await page.clock.pauseAt(3_600_000);
  const column = (i) => page.locator('#board button').nth(i);
  const discs = () => Promise.all(['.you', '.bot'].map((holder) => page.locator(holder).count()));
  const botMoves = () => page.clock.runFor(300);
  const arrows = async () => {
    for (const key of ['ArrowRight', 'ArrowLeft', 'Enter']) await page.keyboard.press(key);
  };
  for (const [level, input, at] of [
    ['easy', () => column(0).click(), 0],
    ['medium', () => column(6).tap(), 6],
    ['hard', () => page.keyboard.press('5'), 4],
    ['easy', arrows, 2],
  ] as const) {
    await page.selectOption('#level', level);
    await page.click('#restart');
    await input();
    await page.keyboard.press('1');
    expect(await discs()).toEqual([1, 0]);
    expect(await column(at).getAttribute('aria-label')).toBe(`Column ${at + 1}: you`);
    await botMoves();
    expect(await discs()).toEqual([1, 1]);
  }

  // A new game cancels the move that the bot was about to make.
  await page.keyboard.press('1');
  await page.click('#restart');
  await botMoves();
  expect(await discs()).toEqual([0, 0]);

  await page.selectOption('#level', 'hard');
  await page.check('#bot-starts');
  await botMoves();
  expect(await discs()).toEqual([0, 1]);
  const open = page.locator('#board button[aria-disabled="false"]');
  while ((await open.count()) > 0) {
    await open.first().click();
    await botMoves();
  }
  expect(await page.textContent('#status')).toBe('The bot wins.');
  expect(await page.locator('.bot.won').count()).toBeGreaterThanOrEqual(4);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  expect(errors).toEqual([]);
});
