// What both builds share: the sources, the flags, and knowing when a result is current.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const folder = dirname(fileURLToPath(import.meta.url));

/** Floating-point contraction is off so that rounding is as the source says, in vector and scalar code alike. */
export const flags = ['-std=gnu11', '-O2', '-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-Wall'];

/** The text of the C sources and of the build scripts, by file name. */
export function readSources() {
  const names = readdirSync(folder).filter((name) => /\.(c|h|mjs)$/.test(name));
  return Object.fromEntries(names.sort().map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
}

/**
 * Writes what `make` returns to `target`, unless that was last made from the same sources and settings.
 * @param {string} target
 * @param {string[]} settings
 * @param {() => Promise<Uint8Array>} make
 */
export async function build(target, settings, make) {
  const hash = createHash('sha256')
    .update(JSON.stringify([readSources(), settings]))
    .digest('hex');
  const stamp = `${target}.hash`;
  if (existsSync(target) && existsSync(stamp) && readFileSync(stamp, 'utf8') === hash) return;
  const bytes = await make();
  mkdirSync(dirname(target), { recursive: true });
  replace(target, bytes);
  replace(stamp, hash);
}

/**
 * Replaces a file atomically. A running process may have the old file mapped, and another may be about to load it.
 * @param {string} path
 * @param {Uint8Array | string} content
 */
function replace(path, content) {
  const temporary = `${path}.${process.pid}.tmp`;
  writeFileSync(temporary, content);
  renameSync(temporary, path);
}
