// `environment.rewards` is a list, so its keys and paths are not reached by what handles those of sections.
import { isPlainObject } from '../../src/core/options.js';
import { camelCase } from '../../src/core/overrides.js';
import { type Entry, findPath, refuse } from './entry.js';

/** The entry with each reward's keys in camel case, and its module's path absolute. */
export function withRewardKeys(entry: Entry): Entry {
  if (!Array.isArray(entry.value)) return entry;
  const found = (module: string): string => {
    if (module.endsWith('.py')) refuse(entry, `has ${module}, which is Python. Give a JavaScript or TypeScript module`);
    return findPath(entry, module) ?? refuse(entry, `has the module ${module}, but there is no such file`);
  };
  const value = entry.value.map((reward: unknown) => {
    if (!isPlainObject(reward)) return reward;
    const keys = Object.fromEntries(Object.entries(reward).map(([key, part]) => [camelCase(key), part]));
    return typeof keys.module === 'string' ? { ...keys, module: found(keys.module) } : keys;
  });
  return { ...entry, value };
}
