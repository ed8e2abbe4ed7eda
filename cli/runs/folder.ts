// A run folder: which files are the run's, and who may write to it.

import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { messageOf } from '../../src/core/text.js';
import { isRunning } from '../../src/storage/processes.js';
import * as library from '../../src/storage/run-folder.js';
import { UsageError } from '../exit.js';

export const CONFIG_FILE = 'config.yaml';
export const SCHEDULE_FILE = 'elite-schedule.yaml';
/** The start of a run folder's config.yaml, which tells it from a user's own file of that name. */
export const HEADER_START = '# Written by finch train.';

const LOCK = '.lock';
const OWN_NAMES = [CONFIG_FILE, SCHEDULE_FILE, ...library.RUN_FILES];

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

/** Whether a folder holds a run, of the command or of a training function's `runDir`. */
export function isRunFolder(folder: string): boolean {
  const has = (...path: string[]): boolean => existsSync(join(folder, ...path));
  if (has(CONFIG_FILE)) return hasOwnConfig(folder) && has(library.CONFIG_FILE);
  return has(library.CHECKPOINT_FOLDER, library.LATEST_CHECKPOINT_FILE);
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

export function assertFree(folder: string, overwrite: boolean): void {
  if (existsSync(folder) && !statSync(folder).isDirectory())
    throw new UsageError(`--out must name a folder, and ${folder} is a file`);
  if (isRunFolder(folder)) {
    if (overwrite) return;
    throw new UsageError(
      `${folder} already holds a run. Go on with it: finch resume ${folder}. Or choose another folder, or add --overwrite`,
    );
  }
  const [taken] = runFilesIn(folder);
  if (taken) throw new UsageError(`${folder} holds no run, but has a ${taken} that one would replace. Choose another`);
}

function lock(folder: string): void {
  const path = join(folder, LOCK);
  if (existsSync(path)) {
    const [pid, host = hostname()] = readFileSync(path, 'utf8').trim().split(' ');
    // In a container, a restarted run may get the id of the one that was killed.
    const isOther = Number(pid) > 0 && Number(pid) !== process.pid;
    if (host !== hostname() || (isOther && isRunning(Number(pid))))
      throw new UsageError(`process ${pid} is training in ${folder}, on ${host}. If it is not, delete ${path}`);
    rmSync(path, { force: true });
  }
  writeFileSync(path, `${process.pid} ${hostname()}`, { flag: 'wx' });
}

/**
 * Gives the first folder on the path that it had to make, if the last one is new. Node's `recursive` never returns
 * where a file system refuses new folders with ENOENT.
 */
function makeFolder(path: string): string | undefined {
  const above = existsSync(dirname(path)) ? undefined : makeFolder(dirname(path));
  try {
    mkdirSync(path);
    return above ?? path;
  } catch (error) {
    if (existsSync(path)) return undefined;
    throw error;
  }
}

function writing<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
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
    lock(path);
    const whole = resolve(path);
    process.once('exit', () => {
      rmSync(join(whole, LOCK), { force: true });
      for (let at = whole; made && at.startsWith(made) && namesIn(at).length === 0; at = dirname(at))
        if (existsSync(at)) rmdirSync(at);
    });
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
