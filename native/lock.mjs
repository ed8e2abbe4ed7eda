// Lets one process build while the others that need the same file wait for it.
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** No build takes this long, so an older lock is abandoned even if its process id is in use again. */
const STALE_MS = 180_000;

/** @param {string} path */
function isHeld(path) {
  try {
    // The file is empty for a moment after it is created, and the id 0 then counts as running.
    return Date.now() - statSync(path).mtimeMs < STALE_MS && process.kill(Number(readFileSync(path, 'utf8')), 0);
  } catch {
    return false;
  }
}

/**
 * Runs `work` while holding the lock file `path`. Two processes may both take over an abandoned lock, which only wastes
 * a build.
 * @param {string} path
 * @param {() => Promise<void>} work
 */
export async function withLock(path, work) {
  mkdirSync(dirname(path), { recursive: true });
  for (;;) {
    try {
      writeFileSync(path, String(process.pid), { flag: 'wx' });
      break;
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EEXIST') throw error;
      if (isHeld(path)) await sleep(100);
      else rmSync(path, { force: true });
    }
  }
  try {
    await work();
  } finally {
    rmSync(path, { force: true });
  }
}
