// A run folder: which files are the run's, and who may write to it.

import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { messageOf } from '../../src/core/text.js';
import { isTemporary } from '../../src/storage/files.js';
import { LOCK_FILE, Lock, Locked, makeFolder } from '../../src/storage/lock.js';
import * as library from '../../src/storage/run-folder.js';
import { UsageError } from '../exit.js';

export const CONFIG_FILE = 'config.yaml';
export const SCHEDULE_FILE = 'elite-schedule.yaml';
/** The start of a run folder's config.yaml, which tells it from a user's own file of that name. */
export const HEADER_START = '# Written by finch train.';

/** A copy of config.yaml as the run last had it, by which `finch resume` sees an edit. */
export const USED_CONFIG_FILE = '.used-config.yaml';

const OWN_NAMES = [CONFIG_FILE, USED_CONFIG_FILE, SCHEDULE_FILE, ...library.RUN_FILES];

function namesIn(folder: string): string[] {
  return statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder) : [];
}

/** What a run writes, among the things that are in a folder. */
function runFilesIn(folder: string): string[] {
  const spools = namesIn(join(folder, library.SPOOL_FOLDER)).filter((name) => library.SPOOL_FILE.test(name));
  return [
    ...namesIn(folder).filter((name) => OWN_NAMES.includes(name) || library.EVENT_FILE.test(name)),
    ...spools.map((name) => join(library.SPOOL_FOLDER, name)),
  ];
}

export function hasOwnConfig(folder: string): boolean {
  const file = join(folder, CONFIG_FILE);
  return (
    Boolean(statSync(file, { throwIfNoEntry: false })?.isFile()) && readFileSync(file, 'utf8').startsWith(HEADER_START)
  );
}

export const latestCheckpointIn = (folder: string): string =>
  join(folder, library.CHECKPOINT_FOLDER, library.LATEST_CHECKPOINT_FILE);

/** Whether a folder holds a run, or the start of one: of the command, or of a training function's `runDir`. */
export function isRunFolder(folder: string): boolean {
  if (existsSync(join(folder, CONFIG_FILE))) return hasOwnConfig(folder);
  if (existsSync(latestCheckpointIn(folder))) return true;
  // A run that fails before its first checkpoint leaves only these.
  const isLeftOver = (name: string): boolean => name === LOCK_FILE || name === 'parts' || isTemporary(name);
  const checkpoints = join(folder, library.CHECKPOINT_FOLDER);
  const isOnlyFolder = String(runFilesIn(folder)) === library.CHECKPOINT_FOLDER && statSync(checkpoints).isDirectory();
  return isOnlyFolder && namesIn(checkpoints).every(isLeftOver);
}

/** The path of a run folder's elite, if it has one. */
export function eliteIn(folder: string): string | undefined {
  return [library.ELITE_FILE, library.ELITE_FOLDER].map((name) => join(folder, name)).find(existsSync);
}

/** The agent's file or adapter's folder that a path means: itself, or a run folder's elite. */
export function agentAt(path: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new UsageError(`there is no agent or run folder at ${path}`);
  if (!found.isDirectory() || existsSync(join(path, 'adapter_config.json'))) return path;
  const elite = eliteIn(path);
  if (!elite) throw new UsageError(`the folder ${path} holds no elite and no adapter`);
  return elite;
}

/** Whether a folder's run has finished a generation, so that replacing it would lose something. */
export async function hasResults(folder: string): Promise<boolean> {
  const latest = latestCheckpointIn(folder);
  if (eliteIn(folder)) return true;
  return existsSync(latest) && (await import('../../src/node/run/checkpoint.js')).hasProgress(latest);
}

export async function assertFree(folder: string, overwrite: boolean): Promise<void> {
  if (existsSync(folder) && !statSync(folder).isDirectory())
    throw new UsageError(`--out must name a folder, and ${folder} is a file`);
  if (!isRunFolder(folder)) {
    const [taken] = runFilesIn(folder);
    if (taken)
      throw new UsageError(`${folder} holds no run, but has a ${taken} that one would replace. Choose another`);
    return;
  }
  if (overwrite) return;
  const isStarted = await hasResults(folder);
  if (!isStarted && !hasOwnConfig(folder)) return;
  const canResume = hasOwnConfig(folder) && (!isStarted || existsSync(latestCheckpointIn(folder)));
  const advice = canResume ? `Go on with it: finch resume ${folder}. Or choose` : 'Choose';
  throw new UsageError(`${folder} already holds a run. ${advice} another folder, or add --overwrite`);
}

function writing<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (cause) {
    if (cause instanceof Locked) throw new UsageError(cause.message, { cause });
    throw new UsageError(`cannot write to ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** A folder that this process alone writes to, until it exits. If the process made it and left it empty, it is removed. */
export class RunFolder {
  /** `made` is the first of the folders on the path that were not there before. */
  private constructor(
    readonly path: string,
    made: string | undefined,
  ) {
    Lock.ofFolder(path, made).offer();
  }

  static claim(path: string): RunFolder {
    return writing(path, () => new RunFolder(path, makeFolder(resolve(path))));
  }

  /** The first of runs/NAME, runs/NAME-2 and so on that is not there. */
  static next(name: string): RunFolder {
    for (let count = 1; ; count++) {
      const path = join('runs', count === 1 ? name : `${name}-${count}`);
      const made = writing(path, () => makeFolder(resolve(path)));
      if (made) return new RunFolder(path, made);
    }
  }

  /** Removes the run, and leaves the user's own files. Throws if the next run's config names a part of this one. */
  clear(config: unknown): void {
    const paths = runFilesIn(this.path).map((name) => resolve(this.path, name));
    JSON.stringify(config, (key, value) => {
      if (typeof value === 'string' && paths.some((path) => `${value}${sep}`.startsWith(`${path}${sep}`)))
        throw new UsageError(`--overwrite would remove ${value}, which the config has as its ${key}`);
      return value;
    });
    for (const path of paths) rmSync(path, { recursive: true, force: true });
  }
}
