import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { samplesOf } from './samples.mjs';

const root = fileURLToPath(new URL('../..', import.meta.url));

const STRICT = {
  strict: true,
  module: 'NodeNext',
  target: 'ES2023',
  types: ['node'],
  moduleDetection: 'force',
  skipLibCheck: true,
  allowJs: true,
  checkJs: true,
  noEmit: true,
};

/**
 * Type-checks `files`, and returns the compiler's errors with each location changed to its page and line.
 * @param {string} folder
 * @param {string[]} files
 * @param {object} compilerOptions
 */
function typeCheck(folder, files, compilerOptions) {
  if (files.length === 0) return [];
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  const tsc = [join(root, 'node_modules/typescript/bin/tsc'), '--pretty', 'false'];
  const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { cwd: folder, encoding: 'utf8' });
  if (status === 0) return [];
  return (stdout.trim() || `the compiler failed: ${stderr}`)
    .split(/\n(?=\S)/)
    .map((error) => error.replace(/^(.+\.md)\/[^/(]+\((\d+),\d+\): error/, '$1:$2:'));
}

/**
 * A line for each problem in the pages' code, checked against the built package.
 * @param {import('./pages.mjs').Page[]} pages
 */
export function checkCode(pages) {
  // The folder is inside the package, so that `finch-rl` resolves to the package itself.
  mkdirSync(join(root, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(root, '.cache', 'docs-'));
  try {
    const read = pages.map((page) => ({ path: page.path, ...samplesOf(page) }));
    const files = read.flatMap(({ path, samples }) =>
      samples.map(({ name, code }) => {
        mkdirSync(join(folder, path), { recursive: true });
        writeFileSync(join(folder, path, name), code);
        return `${path}/${name}`;
      }),
    );
    const scripts = files.filter((file) => file.endsWith('.js'));
    const typed = files.filter((file) => !scripts.includes(file));
    return [
      ...read.flatMap(({ problems }) => problems),
      ...typeCheck(folder, typed, { ...STRICT, checkJs: false }),
      // JavaScript is written without annotations, and without casts for what may be null.
      ...typeCheck(folder, scripts, { ...STRICT, noImplicitAny: false, strictNullChecks: false }),
    ];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
