import seedrandom from 'seedrandom';
import { expect, it } from 'vitest';
import { Random } from '#src/core/random.js';

it.each([0, 7, '3/rows'])("gives seedrandom's Alea stream and states for the seed %s", (seed) => {
  const theirs = seedrandom.alea(String(seed), { state: true });
  const draw = (next: () => number) => Array.from({ length: 5000 }, next);
  const random = new Random(seed);
  expect(draw(() => random.uniform())).toEqual(draw(() => theirs()));
  expect(random.getState()).toEqual(theirs.state());
  const resumed = new Random(random.getState());
  expect(draw(() => resumed.uniform())).toEqual(draw(() => theirs()));
});
