import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import { messageOf } from '../../src/core/text.js';
import { readRegularFile } from '../../src/storage/files.js';
import { leavesOf } from '../../src/tracking/report/settings.js';
import { UsageError } from '../exit.js';
import { CONFIG_FILE, hasOwnConfig } from './folder.js';

/** The sections that a run's recorded settings repeat, or that only say where its output goes. */
const RECORDED = /^(algorithm|network|mutation|selection_strategy|replay_buffer|training|evolution|tracking)\./;
/** The keys within those sections that the recorded settings lack. */
const UNRECORDED = /\.(module|options|fitness|curriculum|schedules|from)(\.|$)/;

/** What only the config of `finch train` says about a run, such as its environment's options, by dotted name. */
export async function optionsIn(folder: string): Promise<Record<string, unknown>> {
  if (!hasOwnConfig(folder)) return {};
  const path = join(folder, CONFIG_FILE);
  try {
    const leaves = leavesOf('', parse(String(await readRegularFile('the config', path))));
    return Object.fromEntries(
      leaves
        .filter(([name]) => !/^environment\.(name|num_envs)$/.test(name))
        .filter(([name]) => !RECORDED.test(name) || UNRECORDED.test(name))
        .map(([name, value]) => [name, /^\.\.?\//.test(String(value)) ? resolve(folder, String(value)) : value]),
    );
  } catch (cause) {
    throw new UsageError(`${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
}
