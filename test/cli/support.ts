import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { argumentEntries } from '../../dist/cli/config/read.js';
import { openRecipe } from '../../dist/cli/runs/open.js';
import { ROOT, runNode, scratch } from '../support/helpers.js';

export const finch = (args, options = {}) => runNode([join(ROOT, 'dist/cli/main.js'), ...args], options);

/** Writes files into a new folder, and gives the path of the first. */
export function written(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, Object.keys(files)[0]);
}

export const recipeOf = async (text, settings = [], files = {}) =>
  openRecipe(written({ 'run.yaml': text, ...files }), argumentEntries(settings));

/** A config as `--dry-run` prints it. */
export const resolved = async (...args) => (await recipeOf(...args)).document;

export const trained = (recipe, folder = undefined, resume = false) =>
  recipe.train({ folder, resume, signal: new AbortController().signal, logger: { generation() {} } });
