import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The folder of Finch's compiled code. */
export const PACKAGE = realpathSync(fileURLToPath(new URL('../..', import.meta.url)));

export function packageVersion(): string {
  return JSON.parse(readFileSync(join(PACKAGE, '..', 'package.json'), 'utf8')).version;
}
