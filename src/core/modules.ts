import { existsSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { assertLoadable, confinementOfThread } from './confinement.js';
import { isPlainObject, isRecord, matching, parseOptions, z } from './options.js';
import { messageOf, show, suggest } from './text.js';
import { warnOnce } from './warn.js';

/** Names code by its module, so that a worker can load it too. */
export interface ModuleRef {
  /** A file `URL` or a path, relative to the working directory. JavaScript or TypeScript. */
  module: string | URL;
  /** The export to use; `default` when left out. */
  exportName?: string;
  /** Plain data for the class or factory. */
  options?: unknown;
}

/** A `ModuleRef` whose module is known to exist, as an absolute URL. */
export interface ResolvedRef extends ModuleRef {
  module: string;
}

const refSchema = z.strictObject({
  module: matching<string | URL>('a path or a URL', (value) => typeof value === 'string' || value instanceof URL),
  exportName: z.string().optional(),
  options: z.unknown().optional(),
});

export function isModuleRef(value: unknown): value is ModuleRef {
  return isRecord(value) && 'module' in value;
}

/** Whether `url` is the script that Node was started with. Importing that again would wait for itself, or rerun it. */
export function isEntryScript(url: string): boolean {
  const entry = process.argv[1];
  if (!isMainThread || entry === undefined || !existsSync(entry)) return false;
  return realpathSync(entry) === realpathSync(fileURLToPath(url));
}

export function resolveRef(owner: string, ref: ModuleRef): ResolvedRef {
  const { module, ...rest } = parseOptions(owner, refSchema, ref);
  const text = String(module);
  if (/^[a-z][a-z\d+.-]+:/i.test(text) && !text.startsWith('file:')) {
    throw new TypeError(`${owner}: a module must be a local file, got ${text}`);
  }
  const path = text.startsWith('file:') ? fileURLToPath(text) : resolve(text);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new Error(`${owner}: there is no module file at ${path}`);
  const url = pathToFileURL(path).href;
  if (isEntryScript(url)) {
    throw new Error(
      `${owner}: ${path} is the running script, and a worker that loaded it would start the script again. ` +
        'Move the code to a module of its own, or pass the class or function itself to train on the calling thread.',
    );
  }
  return { module: url, ...rest };
}

let typeScriptLoader: Promise<void> | undefined;

async function registerTypeScript(): Promise<void> {
  // Outside a "type": "module" package a .ts file is CommonJS, so both loaders are needed.
  (await import('tsx/esm/api')).register();
  (await import('tsx/cjs/api')).register();
}

const SLOW_IMPORT_MS = 15_000;

/** Imports a user's module. An import that waits for itself would end the process in silence, so it is reported. */
async function importWatched(url: string): Promise<Record<string, unknown>> {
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

const importing = new Map<string, Promise<Record<string, unknown>>>();

/** The exports of the module at a file URL. */
export async function importModule(url: string): Promise<Record<string, unknown>> {
  const confinement = confinementOfThread();
  if (confinement) assertLoadable(confinement.root, url);
  if (/\.[cm]?tsx?$/.test(url)) {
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

export async function loadExport({ module, exportName = 'default' }: ResolvedRef): Promise<unknown> {
  const exports = await importModule(module);
  if (exports[exportName] !== undefined) return exports[exportName];
  const names = Object.keys(exports);
  const hint = names.length > 0 ? `Set exportName. ${suggest(exportName, names)}` : 'It exports nothing.';
  throw new Error(`${fileURLToPath(module)} has no export "${exportName}". ${hint}`);
}

/** The function that a module exports. Its `options` are passed after the caller's arguments. */
export async function loadFunction<F>(ref: ResolvedRef): Promise<F> {
  const exported = await loadExport(ref);
  if (typeof exported !== 'function') {
    throw new TypeError(
      `The ${ref.exportName ?? 'default'} export of ${fileURLToPath(ref.module)} must be a function, got ${show(exported)}`,
    );
  }
  return ((...args: unknown[]) => exported(...args, ref.options)) as F;
}

/** Whether `value` arrives on another thread as it is: no functions, and no class whose methods would be lost. */
export function isPlainData(value: unknown, seen = new Set<unknown>()): boolean {
  if (typeof value === 'function' || typeof value === 'symbol') return false;
  if (!isRecord(value) || seen.has(value)) return true;
  seen.add(value);
  if (ArrayBuffer.isView(value) || [ArrayBuffer, SharedArrayBuffer, Date].some((type) => value instanceof type))
    return true;
  if (value instanceof Map || value instanceof Set) return isPlainData([...value], seen);
  return (
    (Array.isArray(value) || isPlainObject(value)) && Object.values(value).every((item) => isPlainData(item, seen))
  );
}

/** A function, or the module that exports it. */
export function codeSchema<F>(): z.ZodType<F | ModuleRef, F | ModuleRef> {
  return matching(
    'a function or { module }',
    (value) => typeof value === 'function' || (value instanceof Object && 'module' in value),
  );
}
