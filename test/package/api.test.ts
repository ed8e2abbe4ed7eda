import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { listDeclarations } from '../../scripts/api/declarations.mjs';
import { apiListing, LISTING } from '../../scripts/api-listing.mjs';
import { userProject } from '../support/helpers.js';

it('docs/api.txt lists the API as it is', async () => {
  const committed = readFileSync(LISTING, 'utf8').replaceAll('\r\n', '\n');
  expect(await apiListing(), 'If the change is meant, run npm run api').toBe(committed);
});

it('the listing follows what exports refer to, and leaves out what users cannot see', () => {
  const folder = userProject({
    'index.d.ts': "export { Shown, make as create } from './parts.js';",
    'parts.d.ts': [
      'interface Base {\n    size: import("./deep.js").Size;\n}',
      'export declare class Shown {\n    /** Why. */\n    base: Base;\n    private secret;\n}',
      'export declare const make: () => Date;',
      'export interface Unused {}',
    ].join('\n'),
    'deep.d.ts': 'export type Size = 1 | 2;',
  });
  expect(listDeclarations(join(folder, 'index.d.ts'))).toEqual({
    exported: ['class Shown {\n    base: Base;\n}', 'const make: () => Date;\nexport { make as create };'],
    referred: ['interface Base {\n    size: Size;\n}', 'type Size = 1 | 2;'],
  });
});
