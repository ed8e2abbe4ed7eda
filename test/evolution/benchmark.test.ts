import { PPO } from 'finch-rl';
import { expect, it } from 'vitest';
import { Attempt } from '../../benchmarks/evolution/attempt.js';
import { bootstrap, chanceOfImprovement, interquartileMean } from '../../benchmarks/evolution/statistics.js';
import { moduleUrl, SMALL } from '../support/helpers.js';

it('the evolution benchmark counts every step that its environments take', async () => {
  const task = { id: 'counted', algorithm: PPO, threshold: 1e9, budget: 1e6, hp: SMALL.hp, search: {} };
  const { tally } = await import(moduleUrl('counted.js').href);
  const attempt = await Attempt.open(task, 1, moduleUrl('counted.js'));
  const pop = attempt.candidates(3);
  tally.steps = 0;
  await attempt.train(pop, { maxSteps: 1200, evoSteps: 400 });
  await attempt.train(pop, { totalSteps: 4000 });
  expect(tally.steps).toBeGreaterThan(3 * 1200 + 3900);
  expect(attempt.steps).toBe(tally.steps);
});

it("its interquartile mean is SciPy's trim_mean, and its interval that of a mean's sampling error", () => {
  expect(interquartileMean([9, 1, 4, 4, 100, 7, 2, 30, 5, 6])).toBeCloseTo(5.833333);
  const signs = Array.from({ length: 100 }, (_, i) => (-1) ** i);
  const { low, high } = bootstrap(signs, (sample) => sample.reduce((a, b) => a + b) / 100);
  expect([low, high]).toBeAllClose([-0.196, 0.196], { absolute: 0.021 });
});

it("its chance of improvement is Mann and Whitney's U over the number of pairs", () => {
  expect(chanceOfImprovement([1, 3, 5], [2, 3])).toBe(3.5 / 6);
});
