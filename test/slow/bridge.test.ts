import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runNode } from '../support/helpers.js';

it.each([
  ['lunar-lander', 200],
  ['corridor', 0.9],
])('the %s example reaches %d through the bridge', async (name, threshold) => {
  // In a process of its own, because Vitest fails a run whose thread is blocked for as long as a first install takes.
  const python = await runNode(['scripts/python-env.mjs', 'test']);
  expect(python.status, python.stderr).toBe(0);
  const options = { cwd: join(ROOT, 'examples/python'), env: { FINCH_PYTHON: python.stdout.trim() } };
  const { stdout, stderr } = await runNode(['--import', 'tsx', `${name}.ts`], options);
  console.log(name, stdout, stderr);
  expect(Number(stdout.match(/mean return (\S+)/)?.[1]), stderr).toBeGreaterThanOrEqual(threshold);
});
