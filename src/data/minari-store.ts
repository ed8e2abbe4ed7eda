import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Where Minari keeps the dataset with this id. */
export function minariStoreFolder(id: string): string {
  return resolve(process.env.MINARI_DATASETS_PATH || join(homedir(), '.minari', 'datasets'), id);
}
