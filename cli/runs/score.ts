// Finds the agent that `finch eval` is given, and what to score it on.

import { statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ELITE_FILE, CONFIG_FILE as LIBRARY_CONFIG_FILE } from '../../src/storage/run-folder.js';
import { type Entry, isAmong, isModulePath } from '../config/entry.js';
import { readEntries } from '../config/read.js';
import { UsageError } from '../exit.js';
import { type OwnCodeFlags, ownCodeOf } from '../own-code.js';
import type { Scores } from './configured-run.js';
import { agentAt, CONFIG_FILE, hasOwnConfig } from './folder.js';
import { scoreLanguage } from './language.js';
import { libraryRunIn } from './library-run.js';
import { withRun } from './open.js';
import { scoreEpisodes } from './score-episodes.js';

export interface EvalFlags extends OwnCodeFlags {
  env?: string;
  episodes?: number;
  seed?: number;
  gif?: string;
}

/** Whether an entry names a module, or a Python environment whose name says what to import. */
export function namesCode({ path, value }: Entry): boolean {
  const key = path.at(-1);
  if (isAmong(key, 'module') || isModulePath(value)) return true;
  const isEnvironment = isAmong(path[0], 'environment eval_environment') && (path.length === 1 || isAmong(key, 'name'));
  return isEnvironment && /[:.]/.test(String(value).replace(/^gymnasium:/, ''));
}

export const importsPython = (name: string): boolean => /^(pettingzoo|gymnasium:.*):/.test(name);

const asksForFolder = (config: string, path: string): UsageError =>
  new UsageError(
    `the ${config} beside ${path} names code. To run that, give the folder: finch eval ${dirname(path)}. Or give --env`,
  );

export async function score(path: string, flags: EvalFlags): Promise<Scores | undefined> {
  const settings = { env: flags.env, episodes: flags.episodes, seed: flags.seed, gif: flags.gif, ...ownCodeOf(flags) };
  const agent = agentAt(path);
  // Requiring this extension keeps a mistyped --gif from replacing one of the run's own files.
  if (flags.gif !== undefined && !/\.gif$/i.test(flags.gif))
    throw new UsageError(`--gif must name a .gif file, got ${flags.gif}`);
  if (flags.gif !== undefined && statSync(agent).isDirectory())
    throw new UsageError("--gif records an environment's render(), and does not apply to a language model");
  const folder = dirname(resolve(agent));
  const asInRun = (): Promise<Scores | undefined> =>
    withRun(join(folder, CONFIG_FILE), [], (run) => run.evaluate(agent, settings));
  if (hasOwnConfig(folder) && agent !== path) return asInRun();
  if (hasOwnConfig(folder) && flags.env === undefined) {
    // Opening an agent never runs code that the user did not point to.
    if ((await readEntries(join(folder, CONFIG_FILE))).some(namesCode)) throw asksForFolder(CONFIG_FILE, path);
    return asInRun();
  }
  if (statSync(agent).isDirectory()) return scoreLanguage(agent, settings);
  const run = agent !== path || basename(agent) === ELITE_FILE ? await libraryRunIn(folder) : undefined;
  if (run && agent === path && flags.env === undefined && importsPython(run.envName))
    throw asksForFolder(LIBRARY_CONFIG_FILE, path);
  return scoreEpisodes(agent, settings, run && { envName: run.envName, maxSteps: run.evalSteps });
}
