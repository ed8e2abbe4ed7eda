import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ROOT, runNode, scratch } from '../support/helpers.js';

const folder = mkdtempSync(join(tmpdir(), 'finch-pack-'));
// npm tells its scripts about this project, which the user's npm would not know.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);
let tarball = '';

beforeAll(() => {
  const packed = execFileSync('npm', ['pack', '--ignore-scripts', '--json', '--pack-destination', folder], {
    cwd: ROOT,
    env,
  });
  tarball = join(folder, JSON.parse(packed)[0].filename);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

function install(flags, extraEnv) {
  const cwd = scratch();
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  execFileSync('npm', ['install', '--prefer-offline', '--no-audit', ...flags, tarball], {
    cwd,
    env: { ...env, ...extraEnv },
    stdio: 'pipe',
  });
  cpSync(join(ROOT, 'examples'), cwd, { recursive: true });
  return cwd;
}

it.each([
  ['with a compiler', [], {}, 0],
  ['with no C compiler', [], { CC: '/no/such/compiler' }, 1],
  ['with install scripts off', ['--ignore-scripts'], {}, 1],
])('the packed package trains %s', async (_, flags, extraEnv, fallbackLines) => {
  const { stdout, stderr } = await runNode(['--import', 'tsx', 'cartpole.ts'], { cwd: install(flags, extraEnv) });
  expect(stderr).toMatch(/worker thread/);
  expect(stderr.split('\n').filter((line) => /WebAssembly/.test(line))).toHaveLength(fallbackLines);
  expect(Number(stdout.match(/averages ([\d.]+)/)?.[1])).toBeGreaterThanOrEqual(475);
});

it("the packed package's types check the examples in a strict project", () => {
  const cwd = install(['--ignore-scripts', '@types/node@20'], {});
  const compilerOptions = { strict: true, module: 'NodeNext', target: 'ES2022', noEmit: true, types: ['node'] };
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { stdout } = spawnSync(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), '--listFiles'], {
    cwd,
    encoding: 'utf8',
  });
  expect(stdout).toMatch(/finch-rl\/dist\/index.d.ts/);
  // TensorFlow.js's declarations have errors, and clash with the compiler's own. Finch's and the examples must have none.
  expect(
    stdout.split('\n').filter((line) => /error TS/.test(line) && !/^[^(]*node_modules\/(?!finch-rl\/)/.test(line)),
  ).toEqual([]);
});
