import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/helpers.js';
import { FOLDER, PYTHON } from './bridge-support.js';

it.each([
  ['Pong-v5', {}],
  ['Breakout-v5', { mode: 4, difficulty: 1, frameskip: 2 }],
])("seeded resets of %s give plain Python's episodes, without loading the ROM", (game, options) => {
  const args = [join(FOLDER, 'atari_reference.py'), `ale_py:ALE/${game}`, JSON.stringify(options)];
  const env = { ...process.env, PYTHONPATH: join(ROOT, 'envs/python') };
  const { plain, bridged } = JSON.parse(execFileSync(PYTHON, args, { env, encoding: 'utf8', stdio: 'pipe' }));
  const episodes = bridged.map(([hash]) => hash);
  expect(episodes).toEqual(plain.map(([hash]) => hash));
  expect([new Set(episodes).size, episodes[3]]).toEqual([3, episodes[1]]);
  expect(bridged.at(-1)[1]).toBeLessThan(plain.at(-1)[1] / 3);
});
