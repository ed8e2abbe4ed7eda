import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { newestNode } from '../../scripts/node-env.mjs';
import { ROOT } from '../support/helpers.js';

const folder = mkdtempSync(join(tmpdir(), 'finch-pack-'));
const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');
const NODES = { 'this Node': () => dirname(process.execPath), 'the newest Node': newestNode };
// npm tells its scripts about this project, which the user's npm would not know.
const userEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|command|config_local_prefix)/.test(name)),
);

/** Runs commands in a folder as a user who has that Node would. A command that fails throws, with its output. */
function shell(cwd, node = 'this Node', extraEnv = {}) {
  const env = { ...userEnv, PATH: NODES[node]() + delimiter + process.env.PATH, ...extraEnv };
  return (command, ...args) =>
    promisify(execFile)(command, args, { cwd, env }).catch((error) => {
      throw Object.assign(new Error(error.message + error.stdout), { stdout: error.stdout });
    });
}

async function pack() {
  // Without its scripts, which would rebuild dist under the other tests. Installing from git runs them.
  const { stdout } = await shell(ROOT)('npm', 'pack', '--ignore-scripts', '--json', '--pack-destination', folder);
  return join(folder, JSON.parse(stdout)[0].filename);
}

/** The URL of a repository that holds the working tree, so that changes are tested before they are committed. */
async function commitWorkingTree() {
  const repository = join(folder, 'finch');
  const { stdout } = await shell(ROOT)('git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const name of stdout.split('\0').filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, name), join(repository, name));
  const run = shell(repository);
  await run('git', 'init');
  await run('git', 'add', '.');
  await run(
    'git',
    '-c',
    'user.name=Test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--no-gpg-sign',
    '-qm',
    'All',
  );
  return `git+${pathToFileURL(repository)}`;
}

/** A new project that has installed these arguments, with the examples in it. */
async function install(args, node = undefined, extraEnv = {}) {
  const cwd = mkdtempSync(join(folder, 'project-'));
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await shell(cwd, node, extraEnv)('npm', 'install', '--prefer-offline', '--no-audit', ...args);
  // These two need other packages, and have tests of their own.
  const filter = (path) => !/(lander|tool-agent)$/.test(path);
  cpSync(join(ROOT, 'examples'), join(cwd, 'examples'), { recursive: true, filter });
  // The main example has no annotations, so it is JavaScript too.
  cpSync(join(ROOT, 'examples/cartpole.ts'), join(cwd, 'cartpole.js'));
  return cwd;
}

function expectTrained({ stdout, stderr }, fallbackLines = 0) {
  expect(stderr).toMatch(/worker thread/);
  expect(stderr).not.toMatch(/Warning/);
  expect(stderr.split('\n').filter((line) => /WebAssembly/.test(line))).toHaveLength(fallbackLines);
  expect(Number(stdout.match(/averages ([\d.]+)/)?.[1])).toBeGreaterThanOrEqual(475);
}

/** Compiles the examples strictly, into `out`. */
function compile(cwd, compiler, options) {
  const compilerOptions = { strict: true, module: 'NodeNext', target: 'ES2022', types: ['node'], ...options };
  const config = { compilerOptions: { rootDir: 'examples', outDir: 'out', ...compilerOptions }, include: ['examples'] };
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify(config));
  return shell(cwd)('node', compiler);
}

const projects = {};
let tarball = '';

beforeAll(async () => {
  tarball = await pack();
  projects['npm pack'] = await install([tarball, '@types/node@20', 'typescript@5']);
  // Each install compiles the kernels, so each Node gets one. The addon that either builds serves both.
  projects['a git URL'] = await install([await commitWorkingTree(), '@types/node@20'], 'the newest Node');
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

it('the newest Node is at least version 26', async () => {
  const { stdout } = await shell(folder, 'the newest Node')('node', '-p', 'process.versions.node');
  expect(Number.parseInt(stdout, 10)).toBeGreaterThanOrEqual(26);
});

describe.each(['npm pack', 'a git URL'])('installed from %s', (source) => {
  beforeAll(async () => void (await compile(projects[source], TSC, { skipLibCheck: true })));

  it('it has every file that it names, and nothing that only builds or tests it', () => {
    const installed = join(projects[source], 'node_modules/finch-rl');
    const shipped = ['LICENSE', 'README.md', 'configs', 'dist', 'docs', 'envs', 'native', 'package.json'];
    const names = readdirSync(installed).filter((name) => name !== 'node_modules');
    expect(names.sort()).toEqual(shipped.filter((name) => existsSync(join(ROOT, name))));
    for (const name of ['dist/kernels.wasm', 'envs/python/bridge.py'])
      expect(existsSync(join(installed, name))).toBe(true);
  });

  describe.each(Object.keys(NODES))('on %s', (node) => {
    const run = (...command) => shell(projects[source], node)(...command);

    it('the main example trains from JavaScript', async () => {
      expectTrained(await run('node', 'cartpole.js'));
    });

    it('the main example trains from strict TypeScript', async () => {
      expectTrained(await run('node', 'out/cartpole.js'));
    });

    it('npx finch trains, reports and exports', async () => {
      // `--no` keeps npx from fetching another package of that name, should the command be missing.
      const finch = (...args) => run('npx', '--no', '--', 'finch', ...args);
      expect((await finch('--version')).stdout).toBe(`${version}\n`);
      const { stdout } = await finch('train', 'ppo', 'training.seed=1', '--json');
      const { stopReason, runDir } = JSON.parse(stdout);
      expect(stopReason).toBe('target');
      expect(existsSync(join(runDir, 'report.html'))).toBe(true);
      await finch('export', runDir, '--out', join(runDir, 'policy.mjs'));
    });
  });
});

it.each(Object.keys(NODES))("workers load the user's own TypeScript on %s", async (node) => {
  const { stderr } = await shell(projects['npm pack'], node)('npx', '--no', 'tsx', 'examples/own-environment/train.ts');
  expect(stderr).toMatch(/worker thread/);
});

it('the packed package trains with no C compiler', async () => {
  const variables = { CC: '/no/such/compiler' };
  const cwd = await install([tarball], undefined, variables);
  expectTrained(await shell(cwd, undefined, variables)('node', 'cartpole.js'), 1);
});

describe('without skipLibCheck', () => {
  it('TypeScript 5 finds no error', async () => {
    const compiled = await compile(projects['npm pack'], 'node_modules/typescript/bin/tsc', { noEmit: true });
    expect(compiled.stdout).toBe('');
  });

  it("TypeScript 7 finds only that TensorFlow.js's WebGPU types clash with its own", async () => {
    const { stdout } = await compile(projects['npm pack'], TSC, { noEmit: true }).catch((error) => error);
    const files = stdout.match(/^.*(?=error TS)/gm).map((place) => place.replace(/.*\/(@webgpu|lib\.dom).*/, '$1'));
    expect(new Set(files)).toEqual(new Set(['@webgpu', 'lib.dom']));
  });
});
