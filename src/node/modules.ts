// Finds users' modules on disk and imports them, TypeScript included.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { assertLoadable, confinementOfThread } from '../cluster/confinement.js';
import { type ModuleExports, moduleLoader } from '../core/modules.js';
import { isRecord } from '../core/options.js';
import { messageOf } from '../core/text.js';
import { warnOnce } from '../core/warn.js';

function isEntryScript(url: string): boolean {
  const entry = process.argv[1];
  if (!isMainThread || entry === undefined || !existsSync(entry)) return false;
  return realpathSync(entry) === realpathSync(fileURLToPath(url));
}

function locate(owner: string, module: string): string {
  if (/^[a-z][a-z\d+.-]+:/i.test(module) && !module.startsWith('file:')) {
    throw new TypeError(`${owner}: a module must be a local file, got ${module}`);
  }
  const path = module.startsWith('file:') ? fileURLToPath(module) : resolve(module);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new Error(`${owner}: there is no module file at ${path}`);
  const url = pathToFileURL(path).href;
  if (isEntryScript(url)) {
    throw new Error(
      `${owner}: ${path} is the running script, and a worker that loaded it would start the script again. ` +
        'Move the code to a module of its own, or pass the class or function itself to train on the calling thread.',
    );
  }
  return url;
}

/** Deno and Bun load TypeScript themselves. Under Deno, tsx's hooks also break every later `require` of a JSON file. */
const NEEDS_LOADER = !process.versions.deno && !process.versions.bun;

let typeScriptLoader: Promise<void> | undefined;

async function registerTypeScript(): Promise<void> {
  // Outside a "type": "module" package a .ts file is CommonJS, so both loaders are needed.
  (await import('tsx/esm/api')).register();
  (await import('tsx/cjs/api')).register();
}

const SLOW_IMPORT_MS = 15_000;

/** Imports a user's module. An import that waits for itself would end the process in silence, so it is reported. */
async function importWatched(url: string): Promise<ModuleExports> {
  const advice = 'If it starts training or makes its own environment when imported, move that to another file.';
  const path = fileURLToPath(url);
  const slow = setTimeout(() => warnOnce(`still importing ${path}. ${advice}`), SLOW_IMPORT_MS).unref();
  let onIdle = (): void => {};
  const stuck = new Promise<never>((_, reject) => {
    onIdle = () => reject(new Error(`it never finishes loading. ${advice}`));
  });
  process.once('beforeExit', onIdle);
  try {
    return await Promise.race([import(url), stuck]);
  } catch (cause) {
    throw new Error(`Cannot load ${path}: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(slow);
    process.off('beforeExit', onIdle);
  }
}

const importing = new Map<string, Promise<ModuleExports>>();

async function load(url: string): Promise<ModuleExports> {
  const confinement = confinementOfThread();
  if (confinement) assertLoadable(confinement.root, url);
  if (NEEDS_LOADER && /\.[cm]?tsx?$/.test(url)) {
    typeScriptLoader ??= registerTypeScript();
    await typeScriptLoader;
  }
  // Many rollouts may ask for one module at once.
  const pending = importing.get(url) ?? importWatched(url).finally(() => importing.delete(url));
  importing.set(url, pending);
  const exports = await pending;
  // A module compiled to CommonJS arrives with all its exports under `default`.
  const inner = exports.default;
  if (isRecord(inner) && inner.__esModule === true) return inner;
  return isRecord(inner) && Object.getPrototypeOf(inner) === Object.prototype ? { ...inner, ...exports } : exports;
}

moduleLoader.provide({ exists: existsSync, locate, load, isEntryScript });
