// A run folder's configs name files relative to that folder, so that a project can be copied or renamed with its runs.
import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { isPlainObject } from '../../src/core/options.js';
import type { Entry } from './entry.js';

/** The first words of a file whose paths are of this kind. */
export const WRITTEN_BY_FINCH = /^# (Written by finch train\.|One agent, with the hyperparameters)/;

/** Sections that hold the user's own data, which is never read as a path. */
const OWN_DATA = /(^|\.)(options|task_options|\w+_args|template_variables|columns|config)\./;
const PATH_KEYS =
  /(^|\.)(module|dataset|test_dataset|adapter|(train|val)_(files|dataset))$|^(network\.model|model\.name|(training\.)?cluster\.root|tracking\.(tensorboard|report|trajectories|wandb_options\.dir))$/;

export function isPathKey(path: readonly string[]): boolean {
  return PATH_KEYS.test(path.join('.')) && !OWN_DATA.test(path.join('.'));
}

const mapTexts = (value: unknown, change: (text: string) => string): unknown =>
  Array.isArray(value)
    ? value.map((item) => mapTexts(item, change))
    : typeof value === 'string'
      ? change(value)
      : value;

/** Lists whose items may have a module. An opponent may also be just a path. */
const [REWARDS, OPPONENTS] = ['environment.rewards', 'training.opponents'];

/** The value at a key, with each of its paths changed. */
export function mapPaths(path: readonly string[], value: unknown, change: (text: string) => string): unknown {
  if (isPathKey(path)) return mapTexts(value, change);
  const key = path.join('.');
  if (![REWARDS, OPPONENTS].includes(key) || !Array.isArray(value)) return value;
  return value.map((item: unknown) => {
    if (isPlainObject(item) && 'module' in item) return { ...item, module: mapTexts(item.module, change) };
    return key === OPPONENTS ? mapTexts(item, change) : item;
  });
}

/** A config for a file in `folder`, with its absolute paths made relative. */
export function withRelativePaths<T>(value: T, folder: string, path: string[] = []): T {
  if (isPlainObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, part]) => [key, withRelativePaths(part, folder, [...path, key])]),
    ) as T;
  const toRelative = (text: string): string => {
    const within = isAbsolute(text) && relative(realpathSync(folder), text);
    // On Windows, a path on another drive stays absolute.
    if (within === false || isAbsolute(within)) return text;
    return (/^\.\.([/\\]|$)/.test(within) ? within : `./${within}`).replaceAll(sep, '/');
  };
  return mapPaths(path, value, toRelative) as T;
}

/** The entry of such a file, with its paths absolute again. An absolute path, as older runs have, stays as it is. */
export function withAbsolutePath(entry: Entry, file: string): Entry {
  const value = mapPaths(entry.path, entry.value, (text) =>
    /^\.\.?(\/|$)/.test(text) ? resolve(dirname(realpathSync(file)), text) : text,
  );
  return value === entry.value ? entry : { ...entry, value, text: typeof value === 'string' ? value : entry.text };
}
