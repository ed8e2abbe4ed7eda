import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT, runNode, scratch } from '../support/helpers.js';

/** The examples as they were released. They stand for users' programs, so they are never edited. */
export const RELEASED = join(ROOT, 'test/fixtures/release/examples');

export const EXAMPLE_FOLDERS = [
  ['current', join(ROOT, 'examples')],
  ['released', RELEASED],
];

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

/** Runs an example, by default in an empty folder. `options` are those of `runNode`. */
export const runExample = (folder, name, args = [], options = {}) =>
  runNode(['--import', TSX, join(folder, name), ...args], { cwd: scratch(), ...options });
