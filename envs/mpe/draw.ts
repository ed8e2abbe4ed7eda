import type { Frame } from '../../src/env/env.js';

const PIXELS = 256;
/** Half the width of the default view. Bodies and landmarks start within 1 of the centre. */
const HALF_VIEW = 1.5;

interface Disc {
  x: number;
  y: number;
  radius: number;
  /** Red, green and blue, from 0 to 1. */
  color: readonly number[];
}

/** Discs of one radius at `points`, which holds x and y for each. */
export function discsAt(points: Float64Array, radius: number, color: (index: number) => Disc['color']): Disc[] {
  return Array.from({ length: points.length / 2 }, (_, i) => ({
    x: points[2 * i],
    y: points[2 * i + 1],
    radius,
    color: color(i),
  }));
}

/** Draws discs on white, later ones on top, with y pointing up. The view widens to keep them all in sight. */
export function draw(discs: Disc[]): Frame {
  const half = Math.max(HALF_VIEW, ...discs.map(({ x, y, radius }) => Math.max(Math.abs(x), Math.abs(y)) + radius));
  const coordinate = (pixel: number) => ((2 * pixel + 1) / PIXELS - 1) * half;
  const data = new Uint8ClampedArray(4 * PIXELS * PIXELS).fill(255);
  for (const { x, y, radius, color } of discs) {
    const bytes = color.map((channel) => 255 * channel);
    for (let row = 0; row < PIXELS; row++) {
      const squaredHalfWidth = radius ** 2 - (coordinate(row) + y) ** 2;
      for (let column = 0; squaredHalfWidth > 0 && column < PIXELS; column++) {
        if ((coordinate(column) - x) ** 2 < squaredHalfWidth) data.set(bytes, 4 * (row * PIXELS + column));
      }
    }
  }
  return { width: PIXELS, height: PIXELS, data };
}
