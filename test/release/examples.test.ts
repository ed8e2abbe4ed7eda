import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runNode } from '../support/helpers.js';
import { RELEASED } from './examples.js';

it("the released examples compile strictly against the package's declarations", async () => {
  const files = readdirSync(RELEASED, { recursive: true }).filter((name) => name.endsWith('.ts'));
  expect(files).toHaveLength(27);
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2022 --types node';
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const result = await runNode([tsc, ...flags.split(' '), ...files], { cwd: RELEASED });
  expect(result).toMatchObject({ stdout: '', status: 0 });
});
