import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Dataset } from 'finch-rl';
import { expect, it, vi } from 'vitest';
import { COMMIT, serveDataset } from '../support/dataset-hub.js';
import { captureWarnings } from '../support/helpers.js';

const CARD = `---
configs:
- config_name: easy
  data_files:
  - { split: train, path: easy/train-* }
  - { split: test, path: easy/test-* }
- config_name: hard
  data_files: hard.csv
---
# Rows`;
const FILES = {
  'README.md': CARD,
  'easy/train-1.jsonl': '{"n":3}',
  'easy/train-0.jsonl': '{"n":1}\n{"n":2}',
  'easy/test-0.jsonl': '{"n":4}',
  'hard.csv': 'n,m\n5,6',
};
const load = async (options) => (await Dataset.load('me/rows', options)).rows.map(({ n }) => n);

it('downloads one split, once, into the standard layout', async () => {
  const hub = await serveDataset(FILES);
  expect(await load({ config: 'easy' })).toEqual([1, 2, 3]);
  expect(await load({ config: 'easy', revision: 'v1' })).toEqual([1, 2, 3]);
  expect(hub.fetched).toEqual(['README.md', 'easy/train-0.jsonl', 'easy/train-1.jsonl']);
  expect(readFileSync(join(hub.home, 'hub/datasets--me--rows/refs/main'), 'utf8')).toBe(COMMIT);
  expect(await load({ config: 'easy', split: 'test' })).toEqual([4]);
  expect(await load({ config: 'hard', columns: { n: 'm' } })).toEqual(['6']);
});

it('reads the cache without the hub, but never a part of a split', async () => {
  const hub = await serveDataset(FILES);
  await load({ config: 'easy' });
  const warnings = captureWarnings();
  hub.status = 503;
  expect(await load({ config: 'easy' })).toEqual([1, 2, 3]);
  expect(warnings).toEqual([expect.stringContaining('using the cached copy of me/rows')]);
  vi.stubEnv('HF_DATASETS_OFFLINE', '1');
  hub.requests.length = 0;
  expect(await load({ config: 'easy' })).toEqual([1, 2, 3]);
  rmSync(join(hub.home, 'hub/datasets--me--rows/snapshots', COMMIT, 'easy/train-1.jsonl'));
  await expect(load({ config: 'easy' })).rejects.toThrow('the cached copy lacks easy/train-1.jsonl');
  expect(hub.requests).toEqual([]);
});

it.each([
  [FILES, {}, 'several configs. Choose one of easy, hard'],
  [FILES, { config: 'esy' }, /no config "esy". Did you mean .?easy/],
  [FILES, { config: 'easy', split: 'dev' }, 'no split "dev". Its splits are train, test'],
  [FILES, { revision: 'v2' }, 'has no revision "v2"'],
  [FILES, { revision: '../x' }, 'must be a branch, tag or commit'],
  [{ 'rows.py': '' }, {}, 'has no JSON, CSV or Parquet files'],
  [{ '../train.jsonl': '{"n":1}' }, {}, 'has no JSON, CSV or Parquet files'],
  [{ ...FILES, 'easy/train-2.txt': 'x' }, { config: 'easy' }, "'easy/train-2.txt' is not JSON"],
  [{ 'a.jsonl': '{"n":1}', 'b.jsonl': '{"n":1}\n{' }, {}, 'in b.jsonl, line 2 is not valid JSON'],
  [{ 'README.md': '---\nconfigs: [{ config_name: a, skiprows: 2 }]\n---' }, {}, "sets 'skiprows'"],
  [{ 'README.md': '---\nconfigs: 3\n---' }, {}, 'README.md is not valid: see configs'],
])('names what is wrong (%#)', async (files, options, message) => {
  await serveDataset(files);
  await expect(load(options)).rejects.toThrow(message);
});

it('asks the hub about ids alone', async () => {
  const hub = await serveDataset(FILES);
  await expect(Dataset.load('data/rows.jsonl')).rejects.toThrow('there is no such file');
  await expect(Dataset.load('rows.csv', { split: 'test' })).rejects.toThrow('only a hub id can have a split');
  expect(hub.requests).toEqual([]);
  await expect(Dataset.load('me/other')).rejects.toThrow(/no file has this path, and .* has no such dataset/);
});
