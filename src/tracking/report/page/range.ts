// Arithmetic on the range of generations that the charts show. `count` is the number of generations in the run.

/** Whole generations, counted from 1. Both ends are included. */
export type Range = [first: number, last: number];

export const sizeOf = ([first, last]: Range): number => last - first + 1;

export const clamp = (value: number, [first, last]: Range): number => Math.min(last, Math.max(first, value));

/** About `size` generations from about `first` on, moved and cut to lie within the run. */
export function rangeFrom(first: number, size: number, count: number): Range {
  const wholeSize = clamp(Math.round(size), [1, count]);
  const start = clamp(Math.round(first), [1, count - wholeSize + 1]);
  return [start, start + wholeSize - 1];
}

/** The generations between two values of the x axis, or the nearest one if there is none between them. */
export function rangeBetween(a: number, b: number, count: number): Range {
  const [first, last] = [Math.max(1, Math.ceil(Math.min(a, b))), Math.min(count, Math.floor(Math.max(a, b)))];
  return first <= last ? [first, last] : rangeFrom((a + b) / 2, 1, count);
}

/** The value of the x axis at a share of its width. Each generation is one unit wide, and centred on its number. */
export const valueAt = (range: Range, share: number): number => range[0] - 0.5 + share * sizeOf(range);

/** About `size` generations that have the value `x` at a share of their width. */
export function rangeAround(x: number, share: number, size: number, count: number): Range {
  const wholeSize = clamp(Math.round(size), [1, count]);
  return rangeFrom(x + 0.5 - share * wholeSize, wholeSize, count);
}
