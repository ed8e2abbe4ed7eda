import { join } from 'node:path';
import { expect, it } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { ROOT, runNode } from '../support/helpers.js';

it.each([
  ['lunar-lander', 200],
  ['corridor', 0.9],
])('the %s example reaches %d through the bridge', async (name, threshold) => {
  const options = { cwd: join(ROOT, 'examples/python'), env: { FINCH_PYTHON: pythonEnv('test') } };
  const { stdout, stderr } = await runNode(['--import', 'tsx', `${name}.ts`], options);
  console.log(name, stdout, stderr);
  expect(Number(stdout.match(/mean return (\S+)/)?.[1]), stderr).toBeGreaterThanOrEqual(threshold);
});
