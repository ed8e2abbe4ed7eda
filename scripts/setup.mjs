// Makes a clone ready to run: installs, then builds. Each step is skipped while its result is current.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/**
 * Runs a step with its output on standard error, which leaves standard output to what follows.
 * @param {string} command
 * @param {string[]} args
 */
function run(command, args) {
  const shell = process.platform === 'win32' && command === 'npm';
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2], shell });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

const installed = 'node_modules/.package-lock.json';
if (
  !existsSync(installed) ||
  !existsSync('node_modules/typescript') ||
  statSync(installed).mtimeMs + 5000 < statSync('package-lock.json').mtimeMs
) {
  // With scripts on, npm would run this file again, as `prepare`.
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--dry-run=false']);
}
// A package must not ship what was built from a source file since removed.
if (['pack', 'publish'].includes(process.env.npm_command ?? '')) rmSync('dist', { recursive: true, force: true });
run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.json']);
run(process.execPath, ['scripts/build-report.mjs']);
run(process.execPath, ['scripts/bundle.mjs']);
run(process.execPath, ['native/build-wasm.mjs']);
run(process.execPath, ['native/build-addon.mjs', '--optional']);
