import { expect, it } from 'vitest';
import { estimateAdvantages } from '#src/buffers/rollout.js';

it('estimates advantages per environment, cut at both kinds of ending', () => {
  // Environment 0 is truncated at its first step; environment 1 terminates at its second.
  const rollout = {
    numEnvs: 2,
    rewards: Float32Array.of(2, 4, 6, 8, 10, 12),
    terminated: Uint8Array.of(0, 0, 0, 1, 0, 0),
    truncated: Uint8Array.of(1, 0, 0, 0, 0, 0),
  };
  const values = Float32Array.of(10, 20, 30, 40, 50, 60, 70, 80, 100);
  const errors = [1 + 50 - 10, 2 + 20 - 20, 3 + 25 - 30, 4 - 40, 5 + 35 - 50, 6 + 40 - 60];
  expect(estimateAdvantages(rollout, values, { gamma: 0.5, lambda: 0.8, rewardScale: 2 })).toBeAllClose([
    errors[0],
    errors[1] + 0.4 * errors[3],
    errors[2] + 0.4 * errors[4],
    errors[3],
    errors[4],
    errors[5],
  ]);
});
