// A config's `training.opponents`: agents' files, run folders and modules.
import { agentAt } from '../runs/folder.js';
import { type Entry, findPath, isAt, isModulePath, refuse, withFoundModule } from './entry.js';

/** The entry as a list with absolute paths, in which a run folder has become its elite. Other entries are unchanged. */
export function withFoundOpponents(entry: Entry): Entry {
  if (!isAt(entry, 'training.opponents') || entry.value === null) return entry;
  const found = (path: string): string =>
    findPath(entry, path) ?? refuse(entry, `has ${JSON.stringify(path)}, but there is no such file or run folder`);
  const value = [entry.value].flat().map((opponent: unknown) => {
    if (typeof opponent === 'string') return isModulePath(opponent) ? found(opponent) : agentAt(found(opponent));
    return withFoundModule(opponent, found);
  });
  return { ...entry, value, text: undefined };
}
