// `environment.rewards` is a list, so its keys and paths are not reached by what handles those of sections.
import { type Entry, findPath, refuse, withFoundModule } from './entry.js';

/** The entry with each reward's keys in camel case, and its module's path absolute. */
export function withRewardKeys(entry: Entry): Entry {
  if (!Array.isArray(entry.value)) return entry;
  const found = (module: string): string => {
    if (module.endsWith('.py')) refuse(entry, `has ${module}, which is Python. Give a JavaScript or TypeScript module`);
    return findPath(entry, module) ?? refuse(entry, `has the module ${module}, but there is no such file`);
  };
  return { ...entry, value: entry.value.map((reward) => withFoundModule(reward, found)) };
}
