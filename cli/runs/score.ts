// Finds the agent that `finch eval` is given, and what to score it on.

import { statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ELITE_FILE } from '../../src/storage/run-folder.js';
import { UsageError } from '../exit.js';
import { type OwnCodeFlags, ownCodeOf } from '../own-code.js';
import type { Scores } from './configured-run.js';
import { agentAt, CONFIG_FILE, hasOwnConfig } from './folder.js';
import { scoreLanguage } from './language.js';
import { libraryRunIn } from './library-run.js';
import { assertConfigNamesNoCode, assertEnvImportsNoPython } from './named-code.js';
import { withRun } from './open.js';
import { scoreEpisodes } from './score-episodes.js';

export interface EvalFlags extends OwnCodeFlags {
  env?: string;
  episodes?: number;
  seed?: number;
  gif?: string;
}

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
    await assertConfigNamesNoCode(folder, path);
    return asInRun();
  }
  if (statSync(agent).isDirectory()) return scoreLanguage(agent, settings);
  const run = agent !== path || basename(agent) === ELITE_FILE ? await libraryRunIn(folder) : undefined;
  if (run && agent === path && flags.env === undefined) assertEnvImportsNoPython(run.envName, path);
  return scoreEpisodes(agent, settings, run && { envName: run.envName, maxSteps: run.evalSteps });
}
