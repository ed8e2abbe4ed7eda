// A lock is a file that names the process which may write somewhere. Node has no locks that end with their process, so
// one that was left behind is recognised by its content and its age.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { hostname, uptime } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isRunning } from './processes.js';

export const LOCK_FILE = '.lock';
/** How often a holder touches its lock. */
const HEARTBEAT_MS = 10_000;
/** A lock from another host counts as abandoned once it has not been touched for this long. */
const ABANDONED_MS = 120_000;

export class Locked extends Error {}

/** Who holds a lock, unless it has been left behind. */
function holderOf(path: string): { pid: string; host: string } | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) return undefined;
  const age = Date.now() - found.mtimeMs;
  const [pid, host = hostname()] = readFileSync(path, 'utf8').trim().split(' ');
  if (host !== hostname()) return age < ABANDONED_MS ? { pid, host } : undefined;
  // A process that has just made the file has not written its id yet.
  if (!(Number(pid) > 0)) return pid === '' && age < 1000 ? { pid: '?', host } : undefined;
  // An id is used again after a reboot, and in a container a restarted run may get that of the one that was killed.
  const since = Number(pid) === process.pid ? process.uptime() : uptime();
  return age <= 1000 * since && isRunning(Number(pid)) ? { pid, host } : undefined;
}

/**
 * Gives the first folder on the path that it had to make, if the last one is new. Node's `recursive` never returns
 * where a file system refuses new folders with ENOENT.
 */
export function makeFolder(path: string): string | undefined {
  const above = existsSync(dirname(path)) ? undefined : makeFolder(dirname(path));
  try {
    mkdirSync(path);
    return above ?? path;
  } catch (error) {
    if (existsSync(path)) return undefined;
    throw error;
  }
}

const held = new Map<string, Lock>();
const releaseAll = (): void => {
  for (const lock of [...held.values()].reverse()) lock.remove();
};

export class Lock {
  private readonly heartbeat: NodeJS.Timeout;
  /** Whether the holder has offered the lock to the next run in this thread, and whether one has it now. */
  private loan: 'offered' | 'taken' | undefined;

  /** `made` is the first of the folders on the path that were not there before. */
  private constructor(
    private readonly path: string,
    private readonly made: string | undefined,
  ) {
    writeFileSync(path, `${process.pid} ${hostname()}`, { flag: 'wx' });
    this.heartbeat = setInterval(() => this.touch(), HEARTBEAT_MS).unref();
    if (held.size === 0) process.on('exit', releaseAll);
    held.set(path, this);
  }

  /** Locks a folder, which is made if it is missing. Throws `Locked` if another run, in any process, has it. */
  static ofFolder(folder: string, made = makeFolder(resolve(folder))): Lock {
    return Lock.acquire(join(realpathSync(folder), LOCK_FILE), folder, made);
  }

  static ofFile(file: string): Lock {
    const made = makeFolder(dirname(resolve(file)));
    return Lock.acquire(
      join(realpathSync(dirname(file)), `.${basename(file).replace('tfevents', 'events')}${LOCK_FILE}`),
      file,
      made,
    );
  }

  private static acquire(path: string, target: string, made: string | undefined): Lock {
    const own = held.get(path);
    if (own?.loan === 'offered') return Object.assign(own, { loan: 'taken' });
    const holder = holderOf(path);
    if (holder?.pid === String(process.pid) && holder.host === hostname())
      throw new Locked(`another run of this process is writing to ${target}. Give each run a place of its own`);
    if (holder)
      throw new Locked(
        `process ${holder.pid} is training in ${target}, on ${holder.host}. If it is not, delete ${path}`,
      );
    if (existsSync(path)) rmSync(path, { force: true });
    try {
      return new Lock(path, made && realpathSync(made));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
      throw new Locked(`another run has just started to write to ${target}`);
    }
  }

  /** Lets a run in this thread use the lock as its own. It is then held until the process exits. */
  offer(): void {
    this.loan = 'offered';
  }

  release(): void {
    if (this.loan) this.loan = 'offered';
    else this.remove();
  }

  /** Removes the lock, and the folders that were made for it if they are still empty. */
  remove(): void {
    const { path, made } = this;
    clearInterval(this.heartbeat);
    held.delete(path);
    if (held.size === 0) process.off('exit', releaseAll);
    try {
      rmSync(path, { force: true });
      for (let at = dirname(path); made && at.startsWith(made) && readdirSync(at).length === 0; at = dirname(at))
        rmdirSync(at);
    } catch {
      // The folder has gone or become read-only. A lock that stays is seen to be left behind.
    }
  }

  private touch(): void {
    try {
      utimesSync(this.path, new Date(), new Date());
    } catch {
      // Whatever stops this also stops the run's next write, which reports it.
    }
  }
}
