import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import Lander from '../../examples/lander/game.js';
import { clone } from '../../examples/lander/train.js';
import { ROOT, runNode, scratch } from '../support/helpers.js';
import { browser } from '../support/report-browser.js';

/** The keys that land on level 0, step by step, if the page's `Math.random` gives one half. */
function landingKeys() {
  const game = new Lander();
  let { observation } = game.reset({ seed: 2 ** 30 });
  const keys = [];
  for (let throttle = 0, ended = false; !ended; ) {
    const [x, , drift, climb, tilt, spin] = observation;
    const lean = tilt + 0.3 * spin - 0.5 * drift - 0.5 * x;
    const held = { ArrowUp: climb < -0.6, ArrowLeft: lean < -0.15, ArrowRight: lean > 0.15 };
    throttle = Math.min(1, Math.max(0, throttle + (held.ArrowUp ? 0.3 : -0.3)));
    const result = game.step({ throttle: [throttle], turn: 1 - Number(held.ArrowLeft) + Number(held.ArrowRight) });
    [observation, ended] = [result.observation, result.terminated || result.truncated];
    keys.push(held);
  }
  return keys;
}

async function visit(address) {
  const page = await browser.newPage({ viewport: { width: 960, height: 720 } });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  await page.clock.install({ time: 0 });
  await page.goto(address);
  await page.getByText('Flying…').waitFor();
  await page.clock.runFor(45_000);
  const [landings, tries] = (await page.getByRole('status').textContent()).match(/\d+/g).map(Number);
  expect(landings).toBeGreaterThan(tries / 2);

  await page.clock.pauseAt(3_600_000);
  await page.evaluate('Math.random = () => 0.5');
  await page.getByLabel('Level').selectOption('0');
  await page.getByLabel('Pilot').selectOption('you');
  const keys = landingKeys();
  for (const held of keys) {
    for (const [key, isDown] of Object.entries(held)) await page.keyboard[isDown ? 'down' : 'up'](key);
    await page.clock.runFor(100);
  }
  expect(await page.getByRole('status').textContent()).toBe('Landed. 1 of 1 so far.');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button').click()]);
  const recording = JSON.parse(readFileSync(await download.path(), 'utf8'));
  expect(recording.actions).toHaveLength(keys.length);
  const agent = await clone(1, recording);
  const agreeing = recording.observations.filter((seen, i) => agent.act(seen).turn === recording.actions[i].turn);
  expect(agreeing.length).toBeGreaterThan(0.9 * keys.length);
  expect(faults).toEqual([]);
}

it("the lander's page shows the trained bot, and saves a person's landing in a form that can be cloned", async () => {
  let visited: Promise<void> | undefined;
  const onOutput = (child, stdout) => {
    const address = stdout.match(/(http:\S+)\s/)?.[1];
    if (address) visited ??= visit(address).finally(() => child.kill());
  };
  const args = [
    '--import',
    pathToFileURL(join(ROOT, 'node_modules/tsx/dist/loader.mjs')).href,
    join(ROOT, 'examples/lander/serve.ts'),
  ];
  const { stdout, stderr } = await runNode(args, { cwd: scratch(), onOutput });
  console.log(stdout);
  expect(visited, stderr).toBeDefined();
  await visited;
});
