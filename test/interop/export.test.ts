import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { exportPolicy, Random } from 'finch-rl';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { maskSize } from '#src/env/spaces.js';
import { AGENTS, AWKWARD, expectSameActions, KERNELS, play, scriptFor, stepsFor } from '../export/cases.js';
import { captureWarnings, ROOT, scratch } from '../support/helpers.js';
import { runReference } from './pytorch.js';

const folder = mkdtempSync(join(tmpdir(), 'finch-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const agents = {};
for (const [name, make] of Object.entries({ ...AGENTS, ...KERNELS })) agents[name] = await make();
const NAMES = Object.keys(agents);
const pathOf = (name, ending) => join(folder, `${NAMES.indexOf(name)}.${ending}`);

/** Each leaf of a value under its input's name. `absent` gives what stands in for a leaf without a value. */
function leaves(name, space, value, absent = (leaf) => new Array(leaf.size).fill(0)) {
  if (!space.spaces) return [[name, [value ?? absent(space)].flat()]];
  return Object.entries(space.spaces).flatMap(([key, part]) => leaves(`${name}.${key}`, part, value?.[key], absent));
}

/** One row's action, from the outputs of its leaves. */
function actionIn(outputs, row, name, space) {
  if (!space.spaces) return outputs[name][row];
  const parts = Object.entries(space.spaces).map(([key, part]) => [
    key,
    actionIn(outputs, row, `${name}.${key}`, part),
  ]);
  return space.kind === 'Dict' ? Object.fromEntries(parts) : parts.map(([, value]) => value);
}

function feedOf(agent, { observation, actionMask }) {
  const entries = (agent.learner.team ?? [agent.learner]).flatMap(({ id, observationSpace, actionSpace }) => {
    const [own, mask, ending] = id ? [observation[id], actionMask[id], `.${id}`] : [observation, actionMask, ''];
    return [
      ...leaves(`observation${ending}`, observationSpace, own),
      ...leaves(`action_mask${ending}`, actionSpace, mask, (leaf) => new Array(maskSize(leaf)).fill(1)),
      [`present${ending}`, Number(own !== undefined)],
    ];
  });
  return Object.fromEntries(entries);
}

describe('onnxruntime', () => {
  const episodes = {};
  const results = {};

  beforeAll(async () => {
    const requests = {};
    for (const [name, agent] of Object.entries(agents)) {
      const random = new Random(4);
      episodes[name] = [0, 1, 2].map(() => stepsFor(agent, 6, random));
      const steps = episodes[name][0].map((_, t) => episodes[name].map((episode) => feedOf(agent, episode[t])));
      requests[name] = { path: pathOf(name, 'onnx'), steps };
      await exportPolicy(agent, { format: 'onnx', path: requests[name].path });
    }
    Object.assign(results, runReference('run_onnx.py', requests));
  });

  it.each(NAMES)("gives the agent's own actions, in any batch: %s", (name) => {
    const { error, batched, alone } = results[name];
    expect(error).toBeUndefined();
    const agent = agents[name];
    const expected = episodes[name].map((episode) => {
      // A model takes whole stacks, as `act` does.
      const player = agent.learner.isRecurrent ? agent.player() : agent;
      return episode.map(({ observation, actionMask }) => player.act(observation, { actionMask }));
    });
    const actionsOf = (steps, row) =>
      steps.map((outputs, t) => {
        const action = actionIn(outputs, row, 'action', agent.actionSpace);
        if (!agent.learner.team) return action;
        return Object.fromEntries(Object.keys(expected[row][t]).map((id) => [id, action[id]]));
      });
    const rows = [...expected.map((_, row) => actionsOf(batched, row)), actionsOf(alone, 0)];
    expectSameActions(rows.flat(), [...expected, expected[0]].flat());
  });

  it('finds the documented inputs and outputs', () => {
    const portsOf = (name) => results[name].ports.map(([port, type, shape]) => `${port} ${type.slice(7, -1)} ${shape}`);
    expect(portsOf('DQN')).toEqual([
      'observation float batch,2,6,6',
      'action_mask float batch,4',
      'action int64 batch',
    ]);
    expect(portsOf('PPO, recurrent')).toEqual([
      'observation float batch,4',
      'memory float batch,12',
      'action float batch,3',
      'next_memory float batch,12',
    ]);
    expect(portsOf('PPO, mixed actions').filter((port) => !port.includes(AWKWARD))).toEqual([
      'observation float batch,4',
      'action_mask.rest.0 float batch,2',
      'action_mask.rest.2 float batch,5',
      'action.rest.0 int64 batch,2',
      'action.rest.1 float batch,1',
      'action.rest.2 int64 batch,2',
      'action.stick float batch,3',
    ]);
    expect(portsOf('MADDPG')).toContain(`observation.${AWKWARD} float batch`);
    expect(portsOf('MADDPG').join()).not.toContain('present');
    expect(portsOf("a user's team").filter((port) => port.startsWith('present'))).toEqual(['present.b float batch']);
    expect(results['MATD3, stacked'].metadata).toEqual({ algorithm: 'MATD3', frame_stack: '3' });
  });
});

describe('Chromium', () => {
  let browser: Browser;

  beforeAll(async () => {
    const executablePath = process.env.PATH.split(delimiter)
      .map((path) => join(path, 'chromium'))
      .find(existsSync);
    if (!executablePath) throw new Error('chromium is not on the PATH');
    const quiet = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--no-first-run', ...quiet] });
  });
  afterAll(() => browser?.close());

  it("gives every agent's own actions", async () => {
    captureWarnings();
    const page = await browser.newPage();
    // Answered from the folder, without a server.
    await page.route('**', (route) => {
      const name = new URL(route.request().url()).pathname;
      return route.fulfill(name === '/' ? { contentType: 'text/html', body: '' } : { path: join(folder, name) });
    });
    await page.goto('http://localhost/');
    for (const [index, [name, agent]] of Object.entries(agents).entries()) {
      await exportPolicy(agent, { format: 'js', path: pathOf(name, 'js') });
      const script = scriptFor(agent);
      const code = `import('/${index}.js').then((policy) => (${play})(policy, ${JSON.stringify(script)}))`;
      expectSameActions(await page.evaluate(code), play(agent, script));
    }
  });

  it('plays the web example, which balances until it is pushed over', async () => {
    const loader = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
    const child = spawn(process.execPath, ['--import', loader, join(ROOT, 'examples/web/serve.ts')], {
      cwd: scratch(),
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const address = await new Promise((resolve, reject) => {
      let output = '';
      const read = (data) => {
        output += data;
        const found = output.match(/(http:\S+)\s/);
        if (found) resolve(found[1]);
      };
      for (const stream of [child.stdout, child.stderr]) stream.on('data', read);
      child.on('close', () => reject(new Error(output)));
    });
    const page = await browser.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    // The page starts each episode at random.
    await page.addInitScript('Math.random = () => 0.7');
    await page.clock.install();
    await page.goto(address);
    const count = async (id) => Number(await page.textContent(`#${id}`));
    await page.clock.runFor(6000);
    expect(await count('steps')).toBeGreaterThanOrEqual(250);
    expect(await count('falls')).toBe(0);
    for (let push = 0; push < 20; push++) await page.keyboard.press('ArrowRight');
    await page.clock.runFor(1000);
    expect(await count('falls')).toBeGreaterThan(0);
    expect(errors).toEqual([]);
  });
});
