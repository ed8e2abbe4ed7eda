// Builds finch.node, and on Linux cuda.node, with the C compiler in $CC, or `cc`.
// Usage: node build-addon.mjs [--only finch|cuda] [--out FOLDER] [--optional]. With --optional, a failure is only reported.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { withLock } from './lock.mjs';
import { build, flags, folder } from './sources.mjs';

const { only, out, optional } = parseArgs({
  options: { only: { type: 'string' }, out: { type: 'string' }, optional: { type: 'boolean' } },
}).values;
const [compiler, ...compilerFlags] = (process.env.CC?.trim() || 'cc').split(/\s+/);

/** @type {Record<string, string[]>} */
const instructionSets =
  process.arch === 'x64'
    ? { baseline: [], avx2: ['-mavx2', '-mfma'], avx512: ['-mavx512f', '-mavx2', '-mfma'] }
    : { baseline: [] };

/** @param {string[]} args */
async function cc(args) {
  const { stderr } = await promisify(execFile)(compiler, [...compilerFlags, ...args], { cwd: folder });
  process.stderr.write(stderr);
}

const common = [...flags, '-fPIC', '-fvisibility=hidden', '-pthread'];

/**
 * Links an addon, and returns its bytes.
 * @param {(scratch: string) => Promise<string[]>} inputsIn Makes whatever it needs in a scratch folder.
 */
async function link(inputsIn) {
  if (process.platform === 'win32') throw new Error('the addon needs POSIX threads, which Windows lacks');
  const headers = createRequire(import.meta.url)('node-api-headers').include_dir;
  const scratch = mkdtempSync(join(tmpdir(), 'finch-build-'));
  try {
    const addon = join(scratch, 'addon.node');
    const kind = process.platform === 'darwin' ? ['-bundle', '-undefined', 'dynamic_lookup'] : ['-shared'];
    await cc([...common, ...kind, '-I', headers, ...(await inputsIn(scratch)), '-o', addon]);
    return readFileSync(addon);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** @param {string} scratch */
async function kernelInputs(scratch) {
  // Every compiler must have finished before the scratch folder goes.
  const results = await Promise.allSettled(
    Object.entries(instructionSets).map(async ([name, extra]) => {
      const object = join(scratch, `${name}.o`);
      await cc([...common, ...extra, `-DRUN_PLAN=run_${name}`, '-c', 'kernels.c', '-o', object]);
      return object;
    }),
  );
  const objects = results.map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
  return ['addon.c', 'check.c', 'pool.c', ...objects];
}

// To install from a git URL, npm first installs in a clone that it then packs, and the package leaves the addon out.
const discarded = process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_local_prefix === join(folder, '..');
if (discarded && !out) process.exit();

/**
 * @param {string} name
 * @param {string[]} extraSettings What the result depends on, besides the sources in this folder and the compiler.
 * @param {Parameters<typeof link>[0]} inputsIn
 */
async function buildAddon(name, extraSettings, inputsIn) {
  if (only && only !== name) return;
  const target = join(out ?? join(folder, 'build'), `${name}.node`);
  const settings = [process.platform, process.arch, compiler, ...compilerFlags, ...extraSettings];
  await withLock(`${target}.lock`, () => build(target, settings, () => link(inputsIn)));
}

try {
  await buildAddon('finch', [], kernelInputs);
  if (process.platform === 'linux' && process.arch.endsWith('64')) {
    const source = readFileSync(join(folder, 'cuda', 'addon.c'), 'utf8');
    // The addon stays loaded when a thread ends, since other threads' matrices are registered in it.
    await buildAddon('cuda', [source], async () => ['cuda/addon.c', '-ldl', '-Wl,-z,nodelete']);
  }
} catch (error) {
  const { code, syscall, message } = /** @type {NodeJS.ErrnoException} */ (error);
  const missing = code === 'ENOENT' && syscall?.startsWith('spawn');
  console.error(`finch: the native kernels were not built: ${missing ? `no C compiler "${compiler}"` : message}`);
  if (optional) console.error('finch: the slower WebAssembly kernels will be used.');
  else process.exitCode = 1;
}
