// Package managers that skip install scripts, and runtimes other than Node. Each comes from its makers' npm package.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { newestNode } from '../../scripts/node-env.mjs';
import { ROOT } from '../support/helpers.js';

const folder = mkdtempSync(join(tmpdir(), 'finch-managers-'));
const cache = join(folder, 'cache');
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const ENVIRONMENT = `
  import { Box, Discrete } from 'finch-rl';
  enum Side { Left, Right }
  export default class Guess {
    observationSpace = new Box({ low: 0, high: 1, shape: [1] });
    actionSpace = new Discrete(2);
    reset = () => ({ observation: [0] });
    step = (action: Side) => ({ observation: [0], reward: Number(action === Side.Right), terminated: true, truncated: false });
  }`;
const TRAINING = `
  import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
  const env = await makeEnv(new URL('./guess.ts', import.meta.url));
  const pop = createPopulation(PPO, { env, size: 2, seed: 1, net: { hidden: [4] }, hp: { learnStep: 32, batchSize: 32 } });
  const { stopReason } = await trainOnPolicy({ env, pop, maxSteps: 64, evoSteps: 32, workers: 2, verbose: false });
  console.log(stopReason);`;

// npm tells its scripts about this project, which the user's package manager would not know.
const userEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|command|config_local_prefix)/.test(name)),
);
const run = (cwd, [command, ...args], env = {}) =>
  promisify(execFile)(command, args, { cwd, env: { ...userEnv, ...env } });

/** Runs a command with the package managers on the PATH. npm 12 needs a newer Node than Finch does. */
function runAsUser(cwd, command) {
  const PATH = [join(folder, 'tools/node_modules/.bin'), newestNode(), process.env.PATH].join(delimiter);
  return run(cwd, command, { PATH, XDG_CACHE_HOME: cache, FINCH_KERNELS: 'native' });
}

function project(name) {
  const cwd = join(folder, name);
  mkdirSync(cwd);
  const files = { 'package.json': '{ "type": "module" }', 'guess.ts': ENVIRONMENT, 'train.js': TRAINING };
  for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
  return cwd;
}

let tarball = '';
beforeAll(async () => {
  const [{ stdout }] = await Promise.all([
    run(ROOT, ['npm', 'pack', '--ignore-scripts', '--json', '--pack-destination', folder]),
    run(project('tools'), ['npm', 'install', '--prefer-offline', '--no-audit', 'npm@12', 'pnpm@12', 'bun@1', 'deno@2']),
  ]);
  tarball = join(folder, JSON.parse(stdout)[0].filename);
});

it.each([
  ['npm install --prefer-offline --no-audit', ['deno run -A', 'node']],
  ['pnpm add --ignore-scripts', ['node']],
  ['bun add', ['bun']],
])('after %s, workers train a TypeScript environment on the native kernels: %j', async (install, runtimes) => {
  const cwd = project(install.split(' ')[0]);
  await runAsUser(cwd, [...install.split(' '), tarball]);
  expect(existsSync(join(cwd, 'node_modules/finch-rl/native/build'))).toBe(false);
  for (const runtime of runtimes) {
    // Only the first use compiles. Every later project and runtime finds the addon in the cache.
    const expected = existsSync(join(cache, 'finch-rl')) ? /^$/ : /^finch: compiling finch.node into .*\n$/;
    const { stdout, stderr } = await runAsUser(cwd, [...runtime.split(' '), 'train.js']);
    expect([stdout, stderr]).toEqual(['maxSteps\n', expect.stringMatching(expected)]);
  }
  expect(readdirSync(join(cache, 'finch-rl'))).toHaveLength(1);
});
