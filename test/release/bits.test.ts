import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { ROOT } from '../support/helpers.js';
import { BITS_FILE, digestsOf, trainAll } from './bits.js';

const released = JSON.parse(readFileSync(BITS_FILE, 'utf8'));
/** What a tie with the elite changes. The release kept the earlier agent, and now the later one wins. */
const TIED = {
  'cli-agent': ['elite'],
  dpo: ['returned-elite'],
  'ppo-multi-frequency': ['history.json', 'metrics.csv'],
};
for (const [run, parts] of Object.entries(TIED)) for (const part of parts) delete released[run][part];
const HINT = 'To see the values that differ, run test/release/record-bits.ts with a FILE on both builds';

describe('on the WebAssembly kernels, a seeded run gives the bits that the release gave', () => {
  let digests: Record<string, Record<string, string>>;
  beforeAll(async () => {
    digests = digestsOf(await trainAll(ROOT));
  }, 600_000);

  // A run may leave new files beside those that the release left.
  it.each(Object.keys(released))('%s', (name) => expect(digests[name], HINT).toMatchObject(released[name]));

  it('for every run that is trained', () => expect(Object.keys(digests)).toEqual(Object.keys(released)));
});
