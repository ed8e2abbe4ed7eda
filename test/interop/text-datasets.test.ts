import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Dataset, gsm8kReward } from 'finch-rl';
import { expect, it } from 'vitest';
import { rowsOf } from '#src/data/text/dataset.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { ROOT, scratch } from '../support/helpers.js';

const SHARED = join(ROOT, '../shared/data');
const script = fileURLToPath(new URL('python/text_datasets_reference.py', import.meta.url));

it('reads what pandas and pyarrow write', async () => {
  const folder = scratch();
  const files = JSON.parse(execFileSync(pythonEnv('test'), [script, folder], { maxBuffer: 2 ** 26 }));
  expect(Object.keys(files)).toHaveLength(20);
  for (const [name, rows] of Object.entries(files)) {
    expect.soft((await Dataset.load(join(folder, name))).rows, name).toEqual(rows);
  }
  writeFileSync(join(folder, 'cut.parquet'), readFileSync(join(folder, 'zstd.parquet')).subarray(0, 2000));
  await expect(Dataset.load(join(folder, 'cut.parquet'))).rejects.toThrow('damaged or cut off');
});

it('every answer of GSM8K checks against itself, and no other number does', async () => {
  const dataset = await Dataset.load(join(SHARED, 'gsm8k-test.jsonl'));
  const passing = (reply) =>
    dataset.filter(({ question, answer }) => {
      const final = answer.split('#### ')[1];
      return gsm8kReward(reply({ question, answer, final }), answer, question);
    }).length;
  expect(passing(({ answer }) => answer)).toBe(1319);
  expect(passing(({ final }) => `So she pays $${final}.`)).toBe(1319);
  expect(passing(({ final }) => String(Number(final.replaceAll(',', ''))))).toBe(1319);
  expect(passing(({ final }) => `${final}1`)).toBe(0);
  expect(passing(({ question }) => question)).toBe(0);
});

it('reads the preference file', async () => {
  const path = join(SHARED, 'instruction-data-with-preference.json');
  const dataset = await Dataset.load(path, { columns: { prompt: 'instruction' } });
  const expected = JSON.parse(readFileSync(path, 'utf8')).map(({ instruction, ...rest }) => ({
    prompt: instruction,
    ...rest,
  }));
  expect(expected).toHaveLength(1100);
  expect(rowsOf('PreferenceGym', dataset, ['prompt', 'chosen', 'rejected'])).toEqual(expected);
});
