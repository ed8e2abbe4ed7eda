import type { Frame } from '../../src/env/env.js';

export type Point = readonly [x: number, y: number];
type Color = readonly [red: number, green: number, blue: number];

export const DARK: Color = [51, 60, 74];
export const GREY: Color = [190, 197, 207];
export const BLUE: Color = [42, 111, 219];
export const ORANGE: Color = [230, 140, 40];

/** A white frame to draw smooth strokes on, in an environment's own units, with y pointing up. */
export class Picture {
  readonly frame: Exclude<Frame, string>;

  /** `scale` is the number of pixels per unit, and `centre` is the point in the middle of the frame. */
  constructor(
    width: number,
    height: number,
    private readonly scale: number,
    private readonly centre: Point = [0, 0],
  ) {
    this.frame = { width, height, data: new Uint8ClampedArray(4 * width * height).fill(255) };
  }

  dot(at: Point, radius: number, color: Color): this {
    return this.stroke(at, at, radius, color);
  }

  /** Paints all that lies within `radius` of the line between two points. */
  stroke(from: Point, to: Point, radius: number, color: Color): this {
    const { width, height, data } = this.frame;
    const [[x0, y0], [x1, y1]] = [this.pixelOf(from), this.pixelOf(to)];
    const [dx, dy, reach] = [x1 - x0, y1 - y0, radius * this.scale + 0.5];
    const squaredLength = dx * dx + dy * dy || 1;
    const left = Math.max(0, Math.floor(Math.min(x0, x1) - reach));
    const right = Math.min(width - 1, Math.max(x0, x1) + reach);
    const bottom = Math.min(height - 1, Math.max(y0, y1) + reach);
    for (let y = Math.max(0, Math.floor(Math.min(y0, y1) - reach)); y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const along = Math.min(1, Math.max(0, ((x - x0) * dx + (y - y0) * dy) / squaredLength));
        const coverage = Math.min(1, reach - Math.sqrt((x - x0 - along * dx) ** 2 + (y - y0 - along * dy) ** 2));
        const at = 4 * (y * width + x);
        for (let c = 0; coverage > 0 && c < 3; c++) data[at + c] += coverage * (color[c] - data[at + c]);
      }
    }
    return this;
  }

  private pixelOf([x, y]: Point): Point {
    const { frame, scale, centre } = this;
    return [(frame.width - 1) / 2 + (x - centre[0]) * scale, (frame.height - 1) / 2 - (y - centre[1]) * scale];
  }
}
