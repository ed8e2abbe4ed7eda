import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { matching } from '../core/options.js';

/** Ids have no dots, so none leads out of the store. */
export const minariIdSchema = matching<string>(
  'a Minari id with its version, such as "D4RL/door/human-v2"',
  (value) => typeof value === 'string' && /^([\w-]+\/)*[\w-]+-v\d+$/.test(value),
);

/** Where Minari keeps the dataset with this id. */
export function storedFolder(id: string): string {
  return resolve(process.env.MINARI_DATASETS_PATH || join(homedir(), '.minari', 'datasets'), id);
}
