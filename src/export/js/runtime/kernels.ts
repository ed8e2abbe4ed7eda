// Functions of this file are copied one by one into exported modules, so it holds only functions and imports only
// types.
import type { Window } from '../../node.js';

/** Decodes little-endian floats from base64, without `atob`, which some JavaScript engines lack. */
export function decode(text: string, count: number): Float32Array {
  const digits = new Uint8Array(128);
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  for (let i = 0; i < 64; i++) digits[alphabet.charCodeAt(i)] = i;
  const bytes = new Uint8Array(4 * count);
  for (let from = 0, to = 0, bits = 0, bitCount = 0; to < bytes.length; from++) {
    bits = (bits << 6) | digits[text.charCodeAt(from)];
    bitCount += 6;
    if (bitCount < 8) continue;
    bitCount -= 8;
    bytes[to++] = bits >> bitCount;
  }
  return new Float32Array(bytes.buffer);
}

/** The error function, by formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7. */
export function erf(x: number): number {
  const t = 1 / (1 + 0.3275911 * Math.abs(x));
  const series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return Math.sign(x) * (1 - series * Math.exp(-x * x));
}

export function roundToEven(x: number): number {
  const up = Math.round(x);
  return up - x === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

/** One row of `k` numbers times a [k, n] matrix. Eight columns at a time keep their sums in registers. */
function rowProduct(
  out: Float32Array,
  to: number,
  row: Float32Array,
  from: number,
  matrix: Float32Array,
  start: number,
  k: number,
  n: number,
): void {
  let j = 0;
  for (; j + 8 <= n; j += 8) {
    // biome-ignore format: one sum for each column
    let a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
    for (let i = 0, at = start + j; i < k; i++, at += n) {
      const x = row[from + i];
      a += x * matrix[at];
      b += x * matrix[at + 1];
      c += x * matrix[at + 2];
      d += x * matrix[at + 3];
      e += x * matrix[at + 4];
      f += x * matrix[at + 5];
      g += x * matrix[at + 6];
      h += x * matrix[at + 7];
    }
    out[to + j] = a;
    out[to + j + 1] = b;
    out[to + j + 2] = c;
    out[to + j + 3] = d;
    out[to + j + 4] = e;
    out[to + j + 5] = f;
    out[to + j + 6] = g;
    out[to + j + 7] = h;
  }
  for (; j < n; j++) {
    let total = 0;
    for (let i = 0; i < k; i++) total += row[from + i] * matrix[start + i * n + j];
    out[to + j] = total;
  }
}

/** Multiplies each [m, k] matrix of `a` by the matching [k, n] matrix of `b`. */
export function product(out: Float32Array, a: Float32Array, b: Float32Array, m: number, k: number, n: number): void {
  for (let row = 0; row * n < out.length; row++)
    rowProduct(out, row * n, a, row * k, b, Math.floor(row / m) * k * n, k, n);
}

export function take(out: Float32Array, matrix: Float32Array, indices: Float32Array): void {
  const width = out.length / indices.length;
  for (let i = 0; i < indices.length; i++) {
    const start = indices[i] * width;
    if (!(start >= 0 && start < matrix.length))
      throw new RangeError(`The policy's index ${indices[i]} is out of range`);
    for (let j = 0; j < width; j++) out[i * width + j] = matrix[start + j];
  }
}

/**
 * `from` and `to` are the input's and output's shapes, as [images, height, width, channels]. `patch` has room for one
 * window.
 */
interface WindowGeometry extends Window {
  from: readonly number[];
  to: readonly number[];
  patch: Float32Array;
}

/** Copies the window of one output pixel into `patch`. Returns how many of the window's pixels lie inside the image. */
function readWindow(x: Float32Array, pixel: number, padding: number, geometry: WindowGeometry): number {
  const { from, to, size, strides, dilations, pads, patch } = geometry;
  const channels = from[3];
  const line = Math.floor(pixel / to[2]);
  const image = Math.floor(line / to[1]);
  let inside = 0;
  for (let i = 0, at = 0; i < size[0]; i++) {
    const row = (line % to[1]) * strides[0] + i * dilations[0] - pads[0];
    for (let j = 0; j < size[1]; j++) {
      const column = (pixel % to[2]) * strides[1] + j * dilations[1] - pads[1];
      const isInside = row >= 0 && row < from[1] && column >= 0 && column < from[2];
      const start = ((image * from[1] + row) * from[2] + column) * channels;
      for (let c = 0; c < channels; c++) patch[at++] = isInside ? x[start + c] : padding;
      if (isInside) inside++;
    }
  }
  return inside;
}

export function convolve(out: Float32Array, x: Float32Array, filter: Float32Array, geometry: WindowGeometry): void {
  const { patch, to } = geometry;
  for (let pixel = 0; pixel * to[3] < out.length; pixel++) {
    readWindow(x, pixel, 0, geometry);
    rowProduct(out, pixel * to[3], patch, 0, filter, 0, patch.length, to[3]);
  }
}

export function depthwise(out: Float32Array, x: Float32Array, filter: Float32Array, geometry: WindowGeometry): void {
  const { patch, from, to } = geometry;
  const filters = to[3] / from[3];
  for (let at = 0; at < out.length; at++) {
    const channel = at % to[3];
    if (channel === 0) readWindow(x, at / to[3], 0, geometry);
    let total = 0;
    for (let i = Math.floor(channel / filters); i < patch.length; i += from[3])
      total += patch[i] * filter[i * filters + (channel % filters)];
    out[at] = total;
  }
}

export function pool(out: Float32Array, x: Float32Array, isMax: boolean, geometry: WindowGeometry): void {
  const { patch, to } = geometry;
  for (let pixel = 0; pixel * to[3] < out.length; pixel++) {
    const inside = readWindow(x, pixel, isMax ? -Infinity : 0, geometry);
    for (let c = 0; c < to[3]; c++) {
      let total = patch[c];
      for (let i = c + to[3]; i < patch.length; i += to[3])
        total = isMax ? Math.max(total, patch[i]) : total + patch[i];
      out[pixel * to[3] + c] = isMax ? total : total / inside;
    }
  }
}
