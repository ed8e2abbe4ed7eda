// Makes a clone ready to run: installs, then builds. Each step is skipped while its result is current.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/**
 * Runs a step with its output on standard error, which keeps standard output for the command that follows.
 * @param {string} command
 * @param {string[]} args
 * @returns {Promise<boolean>} Whether it succeeded.
 */
async function run(command, args) {
  const shell = process.platform === 'win32' && command === 'npm';
  const [status] = await once(spawn(command, args, { stdio: ['ignore', 2, 2], shell }), 'exit');
  return status === 0;
}

/** @param {string[][]} scripts The Node scripts to run, each with its arguments. */
async function runInOrder(...scripts) {
  for (const args of scripts) if (!(await run(process.execPath, args))) return false;
  return true;
}

const installed = 'node_modules/.package-lock.json';
if (
  !existsSync(installed) ||
  !existsSync('node_modules/typescript') ||
  statSync(installed).mtimeMs + 5000 < statSync('package-lock.json').mtimeMs
) {
  // With scripts on, npm would run this file again, as `prepare`.
  const flags = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--dry-run=false'];
  if (!(await run('npm', ['ci', ...flags]))) process.exit(1);
}
// A package must not ship what was built from a source file since removed.
if (['pack', 'publish'].includes(process.env.npm_command ?? '')) rmSync('dist', { recursive: true, force: true });
const built = await Promise.all([
  runInOrder(
    ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.json'],
    ['scripts/build-report.mjs'],
    ['scripts/bundle.mjs'],
  ),
  runInOrder(['native/build-wasm.mjs']),
  runInOrder(['native/build-addon.mjs', '--optional']),
]);
// The browser's bundle holds the WebAssembly kernels, so it comes last.
if (built.includes(false) || !(await runInOrder(['scripts/bundle-browser.mjs']))) process.exitCode = 1;
