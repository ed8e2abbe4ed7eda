// Builds the first release from the project's history, so that benchmarks can compare with it.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const RELEASE = 'eca76b6';
const root = fileURLToPath(new URL('..', import.meta.url));
export const RELEASE_FOLDER = join(root, '.cache', `release-${RELEASE}`);

/** Installs and builds the release in `RELEASE_FOLDER`, with its own lock file and scripts, unless that was done. */
export function buildRelease() {
  const marker = join(RELEASE_FOLDER, '.built');
  if (existsSync(marker)) return;
  let archive;
  try {
    archive = execFileSync('git', ['archive', RELEASE], { cwd: root, maxBuffer: 2 ** 28 });
  } catch (cause) {
    throw new Error(`Comparing with the release needs git, and a clone whose history has ${RELEASE}.`, { cause });
  }
  console.error(`Building ${RELEASE} in ${RELEASE_FOLDER}`);
  rmSync(RELEASE_FOLDER, { recursive: true, force: true });
  mkdirSync(RELEASE_FOLDER, { recursive: true });
  execFileSync('tar', ['-x'], { cwd: RELEASE_FOLDER, input: archive });
  execFileSync(process.execPath, ['scripts/setup.mjs'], { cwd: RELEASE_FOLDER, stdio: ['ignore', 2, 2] });
  writeFileSync(marker, '');
}
