import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { build as esbuild } from 'esbuild';
import { evaluate, loadAgent, makeEnv } from 'finch-rl';
import { build, createServer, preview } from 'vite';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { RUNS } from '../modules/short-runs.js';
import { ROOT } from '../support/helpers.js';
import { browser } from '../support/report-browser.js';

const app = mkdtempSync(join(tmpdir(), 'finch-vite-'));
const settings = { root: app, configFile: false, logLevel: 'error' } as const;
const address = { host: '127.0.0.1', port: 0 };

beforeAll(async () => {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name !== 'npm_config_local_prefix'));
  const npm = (cwd, ...args) => promisify(execFile)('npm', [...args, '--ignore-scripts'], { cwd, env });
  const [{ filename }] = JSON.parse((await npm(ROOT, 'pack', '--json', '--pack-destination', app)).stdout);
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }');
  await npm(app, 'install', '--prefer-offline', '--no-audit', `./${filename}`);
  cpSync(join(ROOT, 'examples/live-evolution'), app, { recursive: true });
  cpSync(join(ROOT, 'test/modules/short-runs.js'), join(app, 'short-runs.js'));
});
afterAll(() => rmSync(app, { recursive: true, force: true }));

/** A page that fails the test if it throws or warns. */
async function newPage() {
  const page = await browser.newPage({ viewport: { width: 1100, height: 620 } });
  const faults = [];
  page.setDefaultTimeout(120_000);
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && faults.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return page;
}

it.each([
  ['dev server', async () => (await createServer({ ...settings, server: address })).listen()],
  ['build', () => build(settings).then(() => preview({ ...settings, preview: address }))],
])("under Vite's %s, a Web Worker solves CartPole, and its saved agent plays as well in Node", async (name, serve) => {
  const server = await serve();
  onTestFinished(() => server.close());
  const page = await newPage();
  await page.goto(server.resolvedUrls.local[0]);
  expect(await page.evaluate(() => typeof SharedArrayBuffer)).toBe('undefined');
  const status = await page.getByText(/Solved|Stopped|failed/).textContent();
  console.log(`${name}: ${status} Load average: ${loadavg()[0].toFixed(1)}`);
  expect(status).toContain('Solved');
  await page.getByText(/balanced for \d{3} steps/).waitFor();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Save the best').click()]);
  const agent = await loadAgent(await download.path());
  // The elite met its target on a few episodes of an unseeded run. Random play lasts about 22 steps.
  expect((await evaluate(agent, await makeEnv('CartPole-v1'), { episodes: 20 })).mean).toBeGreaterThan(300);
});

it('a Vite build that imports only the spaces and Random is under 20 kB, gzipped', async () => {
  const input = join(app, 'spaces.js');
  const names = 'Box, Dict, Discrete, MultiBinary, MultiDiscrete, Random, Tuple';
  writeFileSync(input, `import { ${names} } from 'finch-rl'; console.log(${names});`);
  const { output } = await build({ ...settings, build: { write: false, rollupOptions: { input } } });
  expect(output).toHaveLength(1);
  console.log(`The spaces and Random: ${gzipSync(output[0].code).length} bytes`);
  expect(gzipSync(output[0].code).length).toBeLessThan(20_000);
});

describe("in a script that esbuild bundled, on the page's own thread", () => {
  let script: string;
  beforeAll(async () => {
    const contents = "export * from 'finch-rl'; export { RUNS } from './short-runs.js';";
    const outfile = join(app, 'script.js');
    await esbuild({ stdin: { contents, resolveDir: app }, bundle: true, globalName: 'finch', outfile });
    script = readFileSync(outfile, 'utf8');
  });

  async function pageWithScript() {
    const page = await newPage();
    await page.addScriptTag({ content: script });
    return page;
  }

  it('every kind of run learns the weights that it learns in Node', async () => {
    const page = await pageWithScript();
    for (const [name, run] of Object.entries(RUNS)) {
      const bytes = await page.evaluate(async (name) => (await finch.RUNS[name]()).toBytes().toBase64(), name);
      const [theirs, ours] = [await loadAgent(Buffer.from(bytes, 'base64')), await run()];
      expect([theirs.id, theirs.steps], name).toEqual([ours.id, ours.steps]);
      const [a, b] = [theirs, ours].map((agent) => Object.values(agent.weights()).flatMap((array) => [...array]));
      const furthest = a.reduce((most, weight, i) => Math.max(most, Math.abs(weight - b[i])), 0);
      // The native kernels round differently from those in WebAssembly.
      expect.soft(furthest, name).toBeLessThan(1e-3);
    }
  });

  it('frames are drawn during training, and the agent acts in Node as it does in the page', async () => {
    const page = await pageWithScript();
    const { bytes, observations, actions, values, gaps, seconds } = await page.evaluate(async () => {
      const env = await finch.makeEnv('CartPole-v1', { numEnvs: 8 });
      const pop = finch.createPopulation(finch.PPO, { env, size: 4, seed: 1 });
      const frames = [performance.now()];
      const frame = () => frames.push(performance.now()) && requestAnimationFrame(frame);
      requestAnimationFrame(frame);
      const { elite } = await finch.trainOnPolicy({ env, pop, maxSteps: 16_384, evoSteps: 16_384 });
      frames.push(performance.now());
      const random = new finch.Random(1);
      const observations = Array.from({ length: 200 }, () => Array.from({ length: 4 }, () => 0.2 * random.normal()));
      return {
        bytes: [...elite.toBytes()],
        observations,
        actions: observations.map((observation) => elite.act(observation)),
        values: observations.map((observation) => elite.value(observation)),
        gaps: frames.slice(1).map((time, i) => time - frames[i]),
        seconds: (frames.at(-1) - frames[0]) / 1000,
      };
    });
    const [median, longest] = [gaps.toSorted((a, b) => a - b)[gaps.length >> 1], Math.max(...gaps)].map(Math.round);
    console.log(`${gaps.length} frames in ${seconds.toFixed(1)} s: median gap ${median} ms, longest ${longest} ms`);
    // The run is one generation of four jobs, so pauses between jobs alone would give fewer frames.
    expect(gaps.length).toBeGreaterThan(12);
    const agent = await loadAgent(Uint8Array.from(bytes));
    expect(new Set(actions).size).toBe(2);
    expect(observations.map((observation) => agent.act(observation))).toEqual(actions);
    for (const [i, observation] of observations.entries()) expect(agent.value(observation)).toBeCloseTo(values[i], 3);
  });
});
