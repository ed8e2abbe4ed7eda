import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isPlainObject } from '../../src/core/options.js';
import { camelCase } from '../../src/core/overrides.js';
import { foldName } from '../../src/core/text.js';
import { warn } from '../../src/core/warn.js';
import { expandHome } from '../../src/storage/files.js';
import { UsageError } from '../exit.js';

/** One setting, and where the user wrote it. */
export interface Entry {
  path: string[];
  /** A scalar, a list or an empty section. Null unsets. */
  value: unknown;
  /** A scalar as it was written, for a key that wants it as another type. */
  text?: string;
  /** The key in the user's spelling, which stays while `path` is translated. */
  key: string;
  /** The file and the line, both of which are missing for an argument of the command. */
  file?: string;
  line?: number;
  /** True for an entry that follows from another key. One that the file sets itself wins over it. */
  implied?: boolean;
  /** True for an argument that has removed an earlier entry, whose key need not be one that Finch knows. */
  removes?: boolean;
}

export const snakeCase = (name: string): string =>
  name.replace(/(?<=[a-z\d])[A-Z]/g, (upper) => `_${upper.toLowerCase()}`);

export function whereOf({ file, line }: Entry): string {
  return file === undefined ? 'the command line' : `${file}, line ${line}`;
}

export function refuse(entry: Entry, problem: string): never {
  throw new UsageError(`${whereOf(entry)}: ${entry.key} ${problem}`);
}

/** What follows `prefix` in the entry's path, if that starts with it, in any case. */
export function after({ path }: Pick<Entry, 'path'>, prefix: string): string[] | undefined {
  const parts = prefix.split('.');
  const matches = parts.every((part, at) => at < path.length && foldName(part) === foldName(path[at]));
  return matches ? path.slice(parts.length) : undefined;
}

export function isAt(entry: Pick<Entry, 'path'>, key: string): boolean {
  return after(entry, key)?.length === 0;
}

/** The entry under another key. A new value replaces the written text too. */
export function moved(entry: Entry, key: string, rest: string[] = [], value: unknown = entry.value): Entry {
  return { ...entry, path: [...key.split('.'), ...rest], value, text: value === entry.value ? entry.text : undefined };
}

/** Whether a name is among those of a list written with spaces, in any case. */
export function isAmong(name: string | undefined, names: string): boolean {
  return name !== undefined && names.split(/\s+/).some((known) => foldName(known) === foldName(name));
}

export function isModulePath(value: unknown): value is string {
  return typeof value === 'string' && /\.[cm]?[jt]sx?$/.test(value);
}

/** The existing file or folder that a path means. A file's paths are tried beside it first. */
export function findPath({ file }: Pick<Entry, 'file'>, path: string): string | undefined {
  const expanded = expandHome(path);
  return [file && resolve(file, '..', expanded), resolve(expanded)].find((found) => found && existsSync(found));
}

/** An item of a list, with its keys in camel case, and its module's path as `found` gives it. */
export function withFoundModule(item: unknown, found: (module: string) => string): unknown {
  if (!isPlainObject(item)) return item;
  const keys = Object.fromEntries(Object.entries(item).map(([key, part]) => [camelCase(key), part]));
  return typeof keys.module === 'string' ? { ...keys, module: found(keys.module) } : keys;
}

/** Warnings about a config that runs all the same. They are printed once it has been accepted. */
export class Warnings {
  private readonly ignoredKeys = new Set<string>();
  private readonly lines = new Set<string>();

  /** Warns that a key has no effect. Returns no entries, so that a translation can return the call. */
  ignored(entry: Entry, reason?: string): Entry[] {
    if (entry.value === null) return [];
    if (reason) this.add(`${whereOf(entry)}: ${entry.key} has no effect: ${reason}`);
    else this.ignoredKeys.add(entry.line ? `${entry.key} (line ${entry.line})` : entry.key);
    return [];
  }

  add(line: string): void {
    this.lines.add(line);
  }

  print(): void {
    if (this.ignoredKeys.size > 0) warn(`these keys have no effect here: ${[...this.ignoredKeys].join(', ')}`);
    for (const line of this.lines) warn(line);
  }
}
