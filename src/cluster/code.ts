// Code is sent to workers only as a reference: to a file under the root, or to one of Finch's own exports.

import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type Origin, originOf } from '../core/built-in.js';
import { isPlainData, loadExport } from '../core/modules.js';
import { isPlainObject, isRecord } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import { PACKAGE } from '../storage/package.js';
import { hashOf } from './blob.js';
import { assertLoadable, pathWithin, underRoot } from './confinement.js';

type FileRef = { $finch: 'package'; path: string } | { $finch: 'root'; path: string; hash: string };
type ExportRef = { $finch: 'value'; file: FileRef } & Omit<Origin, 'module'>;

const REF_KEYS = ['module', 'exportName', 'options'];

function isContainer(value: unknown): value is Record<string, unknown> {
  return Array.isArray(value) || isPlainObject(value);
}

/**
 * The file that a `{ module }` object refers to, if it is a module reference. An environment's options may also have a
 * `module` key, with another meaning.
 */
function fileOf(value: Record<string, unknown>): string | undefined {
  const { module } = value;
  if (typeof module !== 'string' && !(module instanceof URL)) return undefined;
  if (Object.keys(value).some((key) => !REF_KEYS.includes(key))) return undefined;
  const path = String(module).startsWith('file:') ? fileURLToPath(module) : resolve(String(module));
  return /\.[cm]?[jt]sx?$/.test(path) && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

function fileToRef(file: string, root: string, where: string): FileRef {
  const real = realpathSync(file);
  const inPackage = pathWithin(PACKAGE, real);
  if (inPackage !== undefined) {
    try {
      assertLoadable(root, pathToFileURL(real).href);
    } catch (cause) {
      throw new TypeError(`${where}: ${messageOf(cause)}. Import what you need, and pass that itself`, { cause });
    }
    return { $finch: 'package', path: inPackage };
  }
  const path = pathWithin(root, real);
  if (path !== undefined) return { $finch: 'root', path, hash: hashOf(readFileSync(real)) };
  throw new TypeError(
    `${where} is in ${real}, but workers load only what is under the root, ${root}. Move it there, or set cluster.root`,
  );
}

/**
 * A copy of `value` that is valid on any machine: modules become paths from `root`, and built-in code becomes a
 * reference to its export. Throws if `value` holds any other code. `where` names the value in errors.
 */
export function codeToRefs(value: unknown, root: string, where: string, ancestors: unknown[] = []): unknown {
  const origin = isRecord(value) || typeof value === 'function' ? originOf(value) : undefined;
  if (origin) {
    const { module, ...rest } = origin;
    return { $finch: 'value', file: fileToRef(fileURLToPath(module), root, where), ...rest } satisfies ExportRef;
  }
  if (typeof value === 'function') {
    throw new TypeError(
      `${where} is a function or class, which can't travel to another machine. ` +
        `Export it from a module under ${root}, and pass { module, exportName, options } with plain data as options`,
    );
  }
  if (!isContainer(value)) {
    if (isPlainData(value)) return value;
    throw new TypeError(`${where} can't travel to another machine: it must be plain data, got ${show(value)}`);
  }
  if (ancestors.includes(value)) throw new TypeError(`${where} can't travel to another machine, as it contains itself`);
  const inner = (item: unknown, key: string | number): unknown =>
    codeToRefs(item, root, where ? `${where}.${key}` : String(key), [...ancestors, value]);
  if (Array.isArray(value)) return value.map(inner);
  const file = fileOf(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      file && key === 'module' ? fileToRef(file, root, where) : inner(item, key),
    ]),
  );
}

function fileFromRef(ref: FileRef, root: string): string {
  if (ref.$finch === 'package') return pathToFileURL(join(PACKAGE, ref.path)).href;
  const path = underRoot(root, ref.path);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new Error(`there is no ${ref.path} under its root, ${root}. Copy the project there, or set --root`);
  if (hashOf(readFileSync(path)) !== ref.hash)
    throw new Error(`its ${path} differs from the coordinator's. Copy the project there again`);
  return pathToFileURL(path).href;
}

/** The inverse of `codeToRefs`. Call it on a thread whose module loading is confined to `root`. */
export async function codeFromRefs(value: unknown, root: string): Promise<unknown> {
  if (!isContainer(value)) return value;
  if (value.$finch === 'package' || value.$finch === 'root') return fileFromRef(value as FileRef, root);
  if (value.$finch === 'value') {
    const { file, exportName, made } = value as ExportRef;
    const exported = await loadExport({ module: fileFromRef(file, root), exportName });
    return made ? (await Reflect.apply(exported as () => unknown, undefined, made.args))[made.field] : exported;
  }
  const entries: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) entries.push([key, await codeFromRefs(item, root)]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
