// Lists everything that users can rely on. Usage: node scripts/api-listing.mjs, after a build. Rewrites docs/api.txt.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { listCommands } from './api/commands.mjs';
import { listDeclarations } from './api/declarations.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
export const LISTING = join(root, 'docs/api.txt');

export async function apiListing() {
  const { exported, referred } = listDeclarations(join(root, 'dist/index.d.ts'));
  return `${[
    "Finch's public API. `npm run api` writes this file, and a test fails when it is out of date.",
    '# Commands',
    ...(await listCommands(join(root, 'dist/cli/main.js'))),
    '# Exports',
    ...exported,
    '# What the exports refer to, which cannot be imported',
    ...referred,
  ].join('\n\n')}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(LISTING, await apiListing());
