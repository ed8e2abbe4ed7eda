import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { kernelHash } from '#src/node/gpu/cuda/compiler.js';
import { gpuEnv } from '../../scripts/gpu-env.mjs';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { ROOT, runNode, scratch } from '../support/helpers.js';

const run = promisify(execFile);

describe.each([
  ['tensorflow', 'cuda'],
  ['webgpu', 'webgpu'],
])('on %s', (backEnd, device) => {
  it.each([
    ['PPO', 150],
    ['GRPO', 0.3],
  ])('a short run raises the score of %s by %d', async (name, gain) => {
    const args = ['--import', 'tsx', 'test/gpu/learning.ts', device, name, scratch()];
    const { status, stdout, stderr } = await runNode(args, { env: gpuEnv(backEnd) });
    expect(status, stderr).toBe(0);
    const { before, after } = JSON.parse(stdout);
    console.log(`${name} on ${backEnd}: from ${before} to ${after}`);
    expect(after - before).toBeGreaterThan(gain);
  });
});

it('the kit passes its check on the stand-in driver, where there is no Node but its own', async () => {
  const folder = scratch();
  const [kit, out] = ['kit.tar.xz', 'results.json'].map((name) => join(folder, name));
  await run(process.execPath, ['scripts/gpu-kit.mjs', kit], { cwd: ROOT });
  await run('tar', ['xf', kit], { cwd: folder });
  const env = { ...gpuEnv('cuda'), FINCH_PYTHON: pythonEnv('test'), HOME: folder, PATH: '/usr/bin:/bin' };
  await run(join(folder, 'finch-gpu-kit/check'), ['--out', out], { env });
  const results = JSON.parse(readFileSync(out, 'utf8'));
  expect(results).toMatchObject({ isRehearsal: true, kernelHash: kernelHash() });
  expect(results.checks.filter(({ ok }) => !ok).map(({ name }) => name)).toEqual(['compute-sanitizer']);
  expect(results.speed).toHaveLength(4);
});
