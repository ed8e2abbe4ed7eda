// Opens reports in a Chromium that lasts as long as the test file.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { scratch } from './helpers.js';

const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync);
if (!executablePath) throw new Error('These tests need chromium on the PATH');
export const browser = await chromium.launch({
  executablePath,
  args: [
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
  ],
});
afterAll(() => browser.close());

export const newPath = () => join(scratch(), 'report.html');
export const drawn = (page) =>
  page.waitForFunction(() => [...document.querySelectorAll('.plot')].every((plot) => plot.querySelector('canvas')));

/** The test fails if the page throws, logs anything, or asks for anything but itself. */
export async function open(path, options = {}, before = undefined) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, reducedMotion: 'reduce', ...options });
  const [url, faults] = [pathToFileURL(path).href, []];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => faults.push(message.text()));
  page.on(
    'request',
    (request) => request.url() === url || request.url().startsWith('data:') || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await before?.(page);
  await page.goto(url);
  await drawn(page);
  return page;
}

/** How many pixels of a canvas have a colour of the style sheet. */
export function painted(page, selector, name) {
  return page.$eval(
    selector,
    (canvas, variable) => {
      const wanted = Number.parseInt(getComputedStyle(document.body).getPropertyValue(variable).trim().slice(1), 16);
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let i = 0; i < data.length; i += 4)
        count += Number(((data[i] << 16) | (data[i + 1] << 8) | data[i + 2]) === wanted);
      return count;
    },
    `--${name}`,
  );
}

export const rowsOf = (page, id) =>
  page.$$eval(`#${id} tbody tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
export const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

/** The tooltip's text, or undefined while it is hidden. */
export const tipOf = async (page) => ((await page.isVisible('.tip')) ? page.textContent('.tip') : undefined);

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Presses Tab until the focus is on an element that matches `selector`. */
export async function tabTo(page, selector) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press('Tab');
    if (await page.evaluate((wanted) => document.activeElement.matches(wanted), selector)) return;
  }
  throw new Error(`Tab does not reach ${selector}`);
}

/** Moves fingers over an element. Each is `[fromX, fromY, toX, toY]`, in pixels from the element's top left corner. */
export async function swipe(page, selector, ...fingers) {
  await page.locator(selector).scrollIntoViewIfNeeded();
  const { x, y } = await page.locator(selector).boundingBox();
  const session = await page.context().newCDPSession(page);
  const pointsAt = (share) =>
    fingers.map(([x0, y0, x1, y1], id) => ({ id, x: x + x0 + share * (x1 - x0), y: y + y0 + share * (y1 - y0) }));
  await session.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: pointsAt(0) });
  // The fingers rest at the end, so that the page does not go on scrolling.
  for (const share of [0.25, 0.5, 0.75, 1, 1, 1])
    await session.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: pointsAt(share) });
  await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  await session.detach();
}
