// Choosing a build, and living in worker threads. Each case needs a process or a thread of its own.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { runNode } from '../support/helpers.js';

/** A copy of the package as it is installed, before its install script has run. */
const copy = mkdtempSync(join(tmpdir(), 'finch-engine-'));
beforeAll(() => {
  for (const path of ['package.json', 'dist', 'native']) {
    cpSync(path, join(copy, path), { recursive: true, filter: (source) => !source.endsWith('build') });
  }
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
});
afterAll(() => rmSync(copy, { recursive: true }));

function node(args: string[], env: Record<string, string>, cwd = copy) {
  const clean = { ...process.env, FINCH_KERNELS: '', FINCH_INSTRUCTIONS: '', XDG_CACHE_HOME: join(copy, 'cache') };
  return spawnSync(process.execPath, args, { cwd, env: { ...clean, ...env }, encoding: 'utf8' });
}

const USE = `
  import { jit, kernelInfo, tf } from '#src/engine/index.js';
  console.log(jit(tf.square)(tf.scalar(3)).arraySync(), jit(tf.neg)(tf.scalar(3)).arraySync(), kernelInfo().build);`;
const use = (env: Record<string, string>, cwd?: string) => node(['--input-type=module', '-e', USE], env, cwd);

it('prints nothing when the addon is there', () => {
  expect(use({}, '.')).toMatchObject({ stdout: '9 -3 native\n', stderr: '' });
});

const env = { CC: join(copy, 'no-compiler') };

it('installs without a compiler, and then runs on WebAssembly with one line of warning', () => {
  expect(node(['native/build-addon.mjs'], env).status).toBe(1);
  expect(node(['native/build-addon.mjs', '--optional'], env)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('no C compiler'),
  });
  expect(existsSync(join(copy, 'native/build/finch.node'))).toBe(false);
  const { stdout, stderr } = use(env);
  expect(stdout).toBe('9 -3 wasm\n');
  expect(stderr).toMatch(/^finch: using the slower WebAssembly.*no C compiler.*Install GCC or Clang.*\n$/);
});

it('falls back from an addon that does not load, unless the addon was demanded', () => {
  mkdirSync(join(copy, 'native/build'), { recursive: true });
  writeFileSync(join(copy, 'native/build/finch.node'), 'built for another machine');
  expect(use(env).stdout).toBe('9 -3 wasm\n');
  expect(use({ ...env, FINCH_KERNELS: 'native' }).stderr).toContain('FINCH_KERNELS is "native", but the addon');
});

/** A compiler that copies the addons of this checkout, which is far quicker, and counts what it links. */
function copyingCompiler() {
  const [path, log] = [join(copy, 'copying-cc'), join(copy, 'links')];
  const script = `#!/bin/sh
    case "$*" in *" -c "*) exit;; *cuda/addon.c*) name=cuda;; *) name=finch;; esac
    for out; do :; done
    sleep 0.5; echo $name >> "${log}"; cp "${resolve('native/build')}/$name.node" "$out"`;
  writeFileSync(path, script, { mode: 0o755 });
  writeFileSync(log, '');
  return { CC: path, linked: () => readFileSync(log, 'utf8') };
}

it('builds a missing addon on first use, once, however many processes start together', async () => {
  const { CC, linked } = copyingCompiler();
  const options = { cwd: copy, env: { CC, FINCH_KERNELS: '', XDG_CACHE_HOME: join(copy, 'cache') } };
  const first = await Promise.all([0, 1].map(() => runNode(['--input-type=module', '-e', USE], options)));
  expect(first.map(({ stdout }) => stdout)).toEqual(['9 -3 native\n', '9 -3 native\n']);
  expect(use({ CC })).toMatchObject({ stdout: '9 -3 native\n', stderr: '' });
  expect(linked()).toBe('finch\n');
});

it.runIf(process.platform === 'linux')('builds the CUDA addon on first use too', () => {
  const { CC, linked } = copyingCompiler();
  const script = "import { cudaAddon } from '#src/node/gpu/cuda/addon.js'; console.log(typeof cudaAddon().open)";
  expect(node(['--input-type=module', '-e', script], { CC }).stdout).toBe('function\n');
  expect(linked()).toBe('cuda\n');
});

it.each([
  ['the compiler fails', { CC: 'false' }, /build failed.*working C compiler/],
  ['the cache is no folder', { XDG_CACHE_HOME: join(copy, 'package.json') }, /build failed.*ENOTDIR.*XDG_CACHE_HOME/],
])('runs on WebAssembly, and says why, if %s', (_, variables, reason) => {
  expect(use(variables)).toMatchObject({ stdout: '9 -3 wasm\n', stderr: expect.stringMatching(reason) });
});

it('refuses a build or an instruction set that it does not know', () => {
  expect(use({ FINCH_KERNELS: 'cuda' }).stderr).toContain('must be "native" or "wasm", not "cuda"');
  expect(use({ FINCH_INSTRUCTIONS: 'mmx' }, '.').stderr).toContain('"mmx", but this processor has only');
});

it('survives workers that are terminated in the middle of a run', async () => {
  const source = `
    import(${JSON.stringify(pathToFileURL('dist/src/engine/index.js'))}).then(({ compile, setKernelThreads, tf }) => {
      setKernelThreads(2);
      const binding = compile((operands) => {
        const x = operands.input('x', [300, 300]);
        return { y: tf.sum(tf.slice(tf.matMul(x, x), 299)) };
      }).bind({ x: new Float32Array(90000).fill(1) });
      binding.run();
      require('node:worker_threads').parentPort.postMessage(binding.outputs.y[0]);
      for (;;) binding.run();
    });`;
  async function runAndTerminate() {
    const worker = new Worker(source, { eval: true, env: { FINCH_KERNELS: 'native' } });
    const [result] = await once(worker, 'message');
    await worker.terminate();
    return result;
  }
  expect(await Promise.all([runAndTerminate(), runAndTerminate()])).toEqual([90000, 90000]);
  expect(await runAndTerminate()).toBe(90000);
});
