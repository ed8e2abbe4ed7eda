import { isSharedMemory } from './arrays.js';
import { isPlainObject, isRecord, matching, parseOptions, z } from './options.js';
import { platform } from './platform.js';
import { Service } from './service.js';
import { show, suggest } from './text.js';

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

/** @internal */
export type ModuleExports = Record<string, unknown>;

/** @internal How a platform finds and imports users' modules. */
export interface ModuleLoader {
  /** Whether anything lies at a path. */
  exists(path: string): boolean;
  /** The absolute URL of a module that is named by a path or a URL. Throws, naming `owner`, if workers can't load it. */
  locate(owner: string, module: string): string;
  load(url: string): Promise<ModuleExports>;
  isEntryScript(url: string): boolean;
}

function needsNode(): never {
  throw new Error('Loading a module by name needs Node.js');
}

/** @internal */
export const moduleLoader = new Service<ModuleLoader>('Loading a module by name', {
  exists: () => false,
  locate: needsNode,
  load: needsNode,
  isEntryScript: () => false,
});

/** The path that a file URL names, for messages. */
export function pathOf(fileUrl: string | URL): string {
  return platform.get().pathOf(fileUrl);
}

/** Whether `url` is the script that Node was started with. Importing that again would wait for itself, or rerun it. */
export function isEntryScript(url: string): boolean {
  return moduleLoader.get().isEntryScript(url);
}

/** Checks a reference, and makes its module an absolute URL. Errors start with `owner`. */
export function resolveRef(owner: string, ref: ModuleRef): ResolvedRef {
  const { module, ...rest } = parseOptions(owner, refSchema, ref);
  return { module: moduleLoader.get().locate(owner, String(module)), ...rest };
}

const builtInModules = new Map<string, () => Promise<ModuleExports>>();

/**
 * @internal Lets `importModule` find one of Finch's own modules with no `ModuleLoader`, as in a browser's bundle. `load`
 * is an `import()` that a bundler can follow. Returns the URL as text.
 */
export function registerModule(url: URL, load: () => Promise<ModuleExports>): string {
  builtInModules.set(url.href, load);
  return url.href;
}

/** @internal The exports of the module at a file URL. */
export async function importModule(url: string): Promise<ModuleExports> {
  return builtInModules.get(url)?.() ?? moduleLoader.get().load(url);
}

/** The export that a reference names. Throws, listing the module's exports, if there is none. */
export async function loadExport({ module, exportName = 'default' }: ResolvedRef): Promise<unknown> {
  const exports = await importModule(module);
  if (exports[exportName] !== undefined) return exports[exportName];
  const names = Object.keys(exports);
  const hint = names.length > 0 ? `Set exportName. ${suggest(exportName, names)}` : 'It exports nothing.';
  throw new Error(`${pathOf(module)} has no export "${exportName}". ${hint}`);
}

/** Loads the function that a reference names. The reference's `options` are passed after the caller's arguments. */
export async function loadFunction<F>(ref: ResolvedRef): Promise<F> {
  const exported = await loadExport(ref);
  if (typeof exported !== 'function') {
    throw new TypeError(
      `The ${ref.exportName ?? 'default'} export of ${pathOf(ref.module)} must be a function, got ${show(exported)}`,
    );
  }
  return ((...args: unknown[]) => exported(...args, ref.options)) as F;
}

/**
 * Whether `value` survives being sent to a thread: it holds no function, and no instance that would lose its methods.
 */
export function isPlainData(value: unknown, seen = new Set<unknown>()): boolean {
  if (typeof value === 'function' || typeof value === 'symbol') return false;
  if (!isRecord(value) || seen.has(value)) return true;
  seen.add(value);
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer || isSharedMemory(value) || value instanceof Date)
    return true;
  if (value instanceof Map || value instanceof Set) return isPlainData([...value], seen);
  return (
    (Array.isArray(value) || isPlainObject(value)) && Object.values(value).every((item) => isPlainData(item, seen))
  );
}

/** @internal The schema of an option that is a function, or the module that exports it. */
export function codeSchema<F>(): z.ZodType<F | ModuleRef, F | ModuleRef> {
  return matching(
    'a function or { module }',
    (value) => typeof value === 'function' || (value instanceof Object && 'module' in value),
  );
}
