import { expect, it } from 'vitest';
import { runNode } from '../support/helpers.js';

it.each([
  ['own-loop.ts', /solved/, /^$/],
  ['own-algorithm/train.ts', /averages (4[5-9]\d|500)/, /4 × A2C on CartPole-v1, on \d+ worker thread/],
  ['own-environment/train.ts', /catches (9[5-9]|100)%/, /on \d+ worker thread/],
])('the example %s learns', async (name, result, log) => {
  const { stdout, stderr } = await runNode(['--import', 'tsx', `examples/${name}`]);
  expect(stderr).toMatch(log);
  expect(stdout).toMatch(result);
});
