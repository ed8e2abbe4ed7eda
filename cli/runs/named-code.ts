// Opening an agent's file never runs code that the user did not point to, even if the config beside it names some.
import { dirname, join } from 'node:path';
import { CONFIG_FILE as LIBRARY_CONFIG_FILE } from '../../src/storage/run-folder.js';
import { type Entry, isAmong, isModulePath } from '../config/entry.js';
import { readEntries } from '../config/read.js';
import { UsageError } from '../exit.js';
import { CONFIG_FILE } from './folder.js';

/** Whether an entry names a module, or a Python environment whose name says what to import. */
function namesCode({ path, value }: Entry): boolean {
  const key = path.at(-1);
  if (isAmong(key, 'module') || isModulePath(value)) return true;
  const isEnvironment = isAmong(path[0], 'environment eval_environment') && (path.length === 1 || isAmong(key, 'name'));
  return isEnvironment && /[:.]/.test(String(value).replace(/^gymnasium:/, ''));
}

const askForFolder = (config: string, path: string): UsageError =>
  new UsageError(
    `the ${config} beside ${path} names code. To run that, give the folder, ${dirname(path)}. Or give --env`,
  );

/** Refuses the agent's file at `path` if the config that `finch train` wrote into its `folder` names code. */
export async function assertConfigNamesNoCode(folder: string, path: string): Promise<void> {
  if ((await readEntries(join(folder, CONFIG_FILE))).some(namesCode)) throw askForFolder(CONFIG_FILE, path);
}

/** Refuses the agent's file at `path` if the environment that a training function recorded imports a Python module. */
export function assertEnvImportsNoPython(envName: string, path: string): void {
  if (/^(pettingzoo|gymnasium:.*):/.test(envName)) throw askForFolder(LIBRARY_CONFIG_FILE, path);
}
