// Follows docs/tutorial.md as a reader does: saves its files, and runs its commands in order.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { readPage } from '../../scripts/docs/pages.mjs';
import { ROOT, userProject } from '../support/helpers.js';

const fences = readPage(ROOT, 'docs/tutorial.md').blocks.filter(({ kind }) => kind === 'fence');
const blocksOf = (language: string) => fences.filter(({ words }) => words[0] === language);

const RETURN = /(?<=return )-?[\d.]+/g;
const returnsIn = (text: string) => (text.match(RETURN) ?? []).map(Number);

/** A project with the page's files. Links stand in for its first block, the install, which package.test.ts covers. */
function tutorialProject(): string {
  const files = blocksOf('ts').map(({ words, lines }) => [words[1], lines.join('\n')]);
  const cwd = userProject({ ...Object.fromEntries(files), 'package.json': '{ "type": "module" }' });
  const bin = join(cwd, 'node_modules/.bin');
  mkdirSync(bin, { recursive: true });
  symlinkSync(join(ROOT, 'node_modules/.bin/tsx'), join(bin, 'tsx'));
  writeFileSync(join(bin, 'finch'), '#!/bin/sh\nexec node node_modules/finch-rl/dist/cli/main.js "$@"\n', {
    mode: 0o755,
  });
  return cwd;
}

it("the tutorial's commands print what the page says they do", async () => {
  const cwd = tutorialProject();
  const env = { ...process.env, npm_config_offline: 'true', npm_config_yes: 'false', FORCE_COLOR: '0' };
  let compared = 0;
  for (const block of blocksOf('sh').slice(1)) {
    const { stdout } = await promisify(execFile)('bash', ['-ec', block.lines.join('\n')], { cwd, env });
    const next = fences[fences.indexOf(block) + 1];
    if (next?.words[0] !== 'text') continue;
    const shown = next.lines.join('\n');
    // A return depends on the processor's rounding, so it only has to be near. The measures have to be exact.
    expect(stdout.trim().replace(RETURN, 'N')).toBe(shown.replace(RETURN, 'N'));
    expect(returnsIn(stdout)).toEqual(returnsIn(shown).map((value) => expect.closeTo(value, 0)));
    compared++;
  }
  expect(compared).toBe(blocksOf('text').length);
  for (const file of ['runs/parking-1/report.html', 'comparison.html', 'policy.d.ts'])
    expect(existsSync(join(cwd, file)), file).toBe(true);
});
