// Code travels by name only: a file under the root, or one of Finch's own exports.

import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type Origin, originOf } from '../core/built-in.js';
import { isPlainData, loadExport } from '../core/modules.js';
import { isPlainObject, isRecord } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import { PACKAGE } from '../storage/package.js';
import { assertLoadable, pathWithin, underRoot } from './confinement.js';
import { hashOf } from './parcel.js';

type FileName = { $finch: 'package'; path: string } | { $finch: 'root'; path: string; hash: string };
type ValueName = { $finch: 'value'; file: FileName } & Omit<Origin, 'module'>;

const REF_KEYS = ['module', 'exportName', 'options'];

function isContainer(value: unknown): value is Record<string, unknown> {
  return Array.isArray(value) || isPlainObject(value);
}

/** The file that a `{ module }` names. An environment's options may have that key too, and mean something else. */
function fileOf(value: Record<string, unknown>): string | undefined {
  const { module } = value;
  if (typeof module !== 'string' && !(module instanceof URL)) return undefined;
  if (Object.keys(value).some((key) => !REF_KEYS.includes(key))) return undefined;
  const path = String(module).startsWith('file:') ? fileURLToPath(module) : resolve(String(module));
  return /\.[cm]?[jt]sx?$/.test(path) && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

function nameFile(file: string, root: string, where: string): FileName {
  const real = realpathSync(file);
  const own = pathWithin(PACKAGE, real);
  if (own !== undefined) {
    try {
      assertLoadable(root, pathToFileURL(real).href);
    } catch (cause) {
      throw new TypeError(`${where}: ${messageOf(cause)}. Import what you need, and pass that itself`, { cause });
    }
    return { $finch: 'package', path: own };
  }
  const path = pathWithin(root, real);
  if (path !== undefined) return { $finch: 'root', path, hash: hashOf(readFileSync(real)) };
  throw new TypeError(
    `${where} is in ${real}, but workers load only what is under the root, ${root}. Move it there, or set cluster.root`,
  );
}

/**
 * A copy of `value` that holds on any machine: modules are named from `root`, and built-in code by its origin.
 * Throws if it holds other code. `where` names the value for the user.
 */
export function codeToRefs(value: unknown, root: string, where: string, above: unknown[] = []): unknown {
  const origin = isRecord(value) || typeof value === 'function' ? originOf(value) : undefined;
  if (origin) {
    const { module, ...rest } = origin;
    return { $finch: 'value', file: nameFile(fileURLToPath(module), root, where), ...rest } satisfies ValueName;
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
  if (above.includes(value)) throw new TypeError(`${where} can't travel to another machine, as it contains itself`);
  const inner = (item: unknown, key: string | number): unknown =>
    codeToRefs(item, root, where ? `${where}.${key}` : String(key), [...above, value]);
  if (Array.isArray(value)) return value.map(inner);
  const file = fileOf(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      file && key === 'module' ? nameFile(file, root, where) : inner(item, key),
    ]),
  );
}

function findFile(name: FileName, root: string): string {
  if (name.$finch === 'package') return pathToFileURL(join(PACKAGE, name.path)).href;
  const path = underRoot(root, name.path);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new Error(`there is no ${name.path} under its root, ${root}. Copy the project there, or set --root`);
  if (hashOf(readFileSync(path)) !== name.hash)
    throw new Error(`its ${path} differs from the coordinator's. Copy the project there again`);
  return pathToFileURL(path).href;
}

/** Undoes `nameCode`, on a thread that is confined to `root`. */
export async function codeFromRefs(value: unknown, root: string): Promise<unknown> {
  if (!isContainer(value)) return value;
  if (value.$finch === 'package' || value.$finch === 'root') return findFile(value as FileName, root);
  if (value.$finch === 'value') {
    const { file, exportName, made } = value as ValueName;
    const exported = await loadExport({ module: findFile(file, root), exportName });
    return made ? (await Reflect.apply(exported as () => unknown, undefined, made.args))[made.field] : exported;
  }
  const entries: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) entries.push([key, await codeFromRefs(item, root)]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
