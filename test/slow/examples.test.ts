import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runNode } from '../support/helpers.js';

it.each([
  ['ppo', -200],
  ['dqn', -120],
  ['rainbow', 475],
  ['ddpg', -200],
  ['td3', -200],
  ['sac', -200],
  ['cqn', 190],
  ['td3bc', -250],
  ['maddpg', -30],
  ['ippo', -50],
  ['pixels', 0.9],
  ['recurrent-ppo', 0.95],
])('the %s example reaches %d', async (name, threshold) => {
  const { stdout, stderr } = await runNode(['--import', 'tsx', join(ROOT, `examples/algorithms/${name}.ts`)]);
  console.log(name, stdout);
  expect(Number(stdout.match(/mean return (\S+)/)?.[1]), stderr).toBeGreaterThanOrEqual(threshold);
});
