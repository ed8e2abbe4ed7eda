import type { Random } from '../core/random.js';
import { writerFor } from './flat.js';
import { maskSize, type Space } from './spaces.js';

function legalChoice(masks: Float32Array, start: number, n: number, random: Random): number {
  let legal = 0;
  for (let i = 0; i < n; i++) legal += masks[start + i];
  let skip = random.integer(legal);
  let choice = 0;
  while (choice < n - 1 && (!masks[start + choice] || skip-- > 0)) choice++;
  return choice;
}

function writeRandom(
  space: Space,
  masks: Float32Array,
  maskAt: number,
  out: Float32Array,
  at: number,
  random: Random,
): void {
  let start = maskAt;
  if (space.kind === 'Discrete') {
    out[at] = legalChoice(masks, start, space.n, random);
  } else if (space.kind === 'MultiDiscrete') {
    for (let i = 0; i < space.size; start += space.nvec[i++])
      out[at + i] = legalChoice(masks, start, space.nvec[i], random);
  } else if (space.kind === 'MultiBinary') {
    for (let i = 0; i < space.size; i++) out[at + i] = masks[start + i] * random.integer(2);
  } else if (space.kind === 'Dict' || space.kind === 'Tuple') {
    let next = at;
    for (const part of Object.values(space.spaces)) {
      writeRandom(part, masks, start, out, next, random);
      start += maskSize(part);
      next += part.size;
    }
  } else {
    writerFor(space, 'action')(space.sample(random), out, at);
  }
}

/** Writes a uniformly random legal action into row `row` of a flat batch. */
export function randomAction(space: Space, masks: Float32Array, out: Float32Array, row: number, random: Random): void {
  writeRandom(space, masks, row * maskSize(space), out, row * space.size, random);
}
