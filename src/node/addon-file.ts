// Finds a native addon. npm 12, pnpm, Bun and Deno skip install scripts, so a missing one is built on first use.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { warn } from '../core/warn.js';
import { PACKAGE } from '../storage/package.js';

type AddonName = 'finch' | 'cuda';

const SOURCES = join(PACKAGE, '..', 'native');
const OS_RELEASE = '/etc/os-release';

const compilerCommand = (): string => process.env.CC?.trim() || 'cc';

/** A folder in the user's cache. Its name depends on the system too, since machines may share a home folder. */
function cacheFolder(): string {
  const hash = createHash('sha256').update(`${process.platform} ${process.arch} ${compilerCommand()}`);
  if (existsSync(OS_RELEASE)) hash.update(readFileSync(OS_RELEASE));
  const sources = readdirSync(SOURCES).filter((name) => /\.(c|h|mjs)$/.test(name));
  for (const name of [...sources.sort(), 'cuda/addon.c']) hash.update(readFileSync(join(SOURCES, name)));
  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'));
  return join(cache, 'finch-rl', hash.digest('hex').slice(0, 16));
}

function assertCompilerExists(): void {
  const [compiler] = compilerCommand().split(/\s+/);
  const folders = compiler.includes('/') ? [''] : (process.env.PATH ?? '').split(delimiter);
  if (!folders.some((folder) => existsSync(join(folder, compiler))))
    throw new Error(`there is no C compiler "${compiler}". Install GCC or Clang, or name one in CC`);
}

function build(name: AddonName, folder: string): void {
  assertCompilerExists();
  warn(`compiling ${name}.node into ${folder}, which is done once`);
  const script = join(SOURCES, 'build-addon.mjs');
  const args = [...(process.versions.deno ? ['run', '--allow-all'] : []), script, '--only', name, '--out', folder];
  // A debugger or a loader in NODE_OPTIONS is meant for the user's program.
  const env = { ...process.env, NODE_OPTIONS: '' };
  const { status, stderr, error } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  if (status === 0) return;
  const lines = (error?.message ?? stderr).trim().split('\n');
  const reason = lines.find((line) => /error/i.test(line)) ?? (lines[0] || 'it was interrupted');
  throw new Error(
    `its build failed (${reason.replace(/^finch: /, '')}). It needs a working C compiler, and a cache that it can write to (XDG_CACHE_HOME)`,
  );
}

/** Loads the addon that the install script built, or else the cached one. Throws an error that says what is needed. */
export function requireAddon<Exports>(name: AddonName): Exports {
  if (process.platform === 'win32') throw new Error('it does not run on Windows. It does in WSL');
  const require = createRequire(import.meta.url);
  try {
    return require(join(SOURCES, 'build', `${name}.node`));
  } catch {
    // The install script did not run, or it ran on another kind of machine.
  }
  const folder = cacheFolder();
  const path = join(folder, `${name}.node`);
  if (!existsSync(path)) build(name, folder);
  try {
    return require(path);
  } catch (cause) {
    throw new Error(`${(cause as Error).message.split('\n')[0]}. Delete ${folder} to have it built again`, { cause });
  }
}
