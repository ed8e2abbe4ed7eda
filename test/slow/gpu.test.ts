import { describe, expect, it } from 'vitest';
import { gpuEnv } from '../../scripts/gpu-env.mjs';
import { runNode, scratch } from '../support/helpers.js';

describe.each(['cuda', 'webgpu'])('on %s', (device) => {
  it.each([
    ['PPO', 150],
    ['GRPO', 0.3],
  ])('a short run raises the score of %s by %d', async (name, gain) => {
    const args = ['--import', 'tsx', 'test/slow/gpu-learning.ts', device, name, scratch()];
    const { status, stdout, stderr } = await runNode(args, { env: gpuEnv(device) });
    expect(status, stderr).toBe(0);
    const [before, after] = JSON.parse(stdout);
    console.log(`${name} on ${device}: from ${before} to ${after}`);
    expect(after - before).toBeGreaterThan(gain);
  });
});
