// Installs conda-forge's newest Node, on which tests run the installed package. Needs micromamba.
// Usage: node scripts/node-env.mjs. Prints the folder of its programs. Delete .cache/node to take a newer one.
import { execFileSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const folder = fileURLToPath(new URL('../.cache/node', import.meta.url));

/** The folder that holds the newest `node`, `npm` and `npx`. */
export function newestNode() {
  const stamp = join(folder, 'complete');
  if (!existsSync(stamp)) {
    rmSync(folder, { recursive: true, force: true });
    const args = ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', 'nodejs'];
    execFileSync('micromamba', args, { stdio: ['ignore', 2, 2] });
    writeFileSync(stamp, '');
  }
  return join(folder, 'bin');
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(newestNode());
