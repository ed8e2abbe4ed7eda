// Functions of this file are copied one by one into exported modules, so that a seed gives the same action in both. It
// holds only functions and imports nothing.

/** Scrambles 32 bits, as MurmurHash3 does at its end. */
export function mixBits(bits: number): number {
  const first = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}

/** The seed's `index`-th number in [0, 1). */
function uniformAt(seed: number, index: number): number {
  return mixBits(mixBits(seed) + mixBits(Math.floor(seed / 2 ** 32) + Math.imul(index + 1, 0x9e3779b9))) / 2 ** 32;
}

/**
 * Draws a choice for each group of probabilities, whose sizes are `groups`. Without groups, each probability is that of
 * a flag being 1.
 */
export function sampleChoices(probabilities: ArrayLike<number>, groups: readonly number[], seed: number): number[] {
  if (groups.length === 0) return Array.from(probabilities, (chance, i) => Number(uniformAt(seed, i) < chance));
  let end = 0;
  return groups.map((count, group) => {
    const start = end;
    end += count;
    let left = uniformAt(seed, group);
    let chosen = 0;
    // Rounding may leave a sum just below 1. The last possible choice then takes the rest.
    for (let i = start; i < end && left >= 0; i++) {
      if (probabilities[i] > 0) chosen = i - start;
      left -= probabilities[i];
    }
    return chosen;
  });
}
