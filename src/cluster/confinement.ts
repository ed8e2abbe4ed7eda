// What a cluster worker may load when a job names it.
import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PACKAGE } from '../storage/package.js';

export interface Confinement {
  /** The real path of the folder that holds the user's code. */
  root: string;
  /** Installed Python packages that a job may name too. */
  pythonPackages: readonly string[];
}

/** The modules of Finch that a job may name. The others export functions that write files or start processes. */
const BUILT_IN =
  /^(algorithms\/(?!load-agent|agent-trainer)[\w-]+|envs\/(\w+\/index|(tasks|text)\/[\w-]+|python\/reasoning)|src\/llm\/rollouts\/(agents|workflows))\.js$/;

/** A path relative to a folder, with forward slashes. Undefined if the path is not in the folder. */
export function pathWithin(folder: string, path: string): string | undefined {
  const relativePath = relative(folder, path);
  const parts = relativePath.split(sep);
  return isAbsolute(relativePath) || parts[0] === '..' ? undefined : parts.join('/');
}

/** Resolves a name against `root`. Throws if the result is outside `root`, by the name itself or through a link. */
export function underRoot(root: string, name: string): string {
  const path = resolve(root, name);
  const real = existsSync(path) ? realpathSync(path) : path;
  if (pathWithin(root, real) === undefined) throw new Error(`${name} lies outside the worker's root, ${root}`);
  return real;
}

/** Throws unless `url` is a file under `root`, or one of the modules that hold Finch's built-in code. */
export function assertLoadable(root: string, url: string): void {
  if (!url.startsWith('file:')) throw new Error(`a worker loads only files under its root, and ${url} is no file`);
  const path = fileURLToPath(url);
  const own = pathWithin(PACKAGE, existsSync(path) ? realpathSync(path) : path);
  if (own === undefined) underRoot(root, path);
  else if (!BUILT_IN.test(own)) throw new Error(`finch-rl's ${own} is not a module that a job may name`);
}

let current: Confinement | undefined;

/** From now on, this thread loads by name only what the confinement allows. */
export function confineThread(confinement: Confinement): void {
  current = confinement;
}

export function confinementOfThread(): Confinement | undefined {
  return current;
}
