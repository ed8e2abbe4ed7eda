import { deflateSync } from 'node:zlib';
import { crc32With } from '../crc.js';

export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
}

const SIGNATURE = Buffer.from('89504e470d0a1a0a', 'hex');
const [BIT_DEPTH, RGBA] = [8, 6];

// `zlib.crc32` is missing from Node 20.6.
const crc32 = crc32With(0xedb88320);

function chunk(type: string, content: Buffer): Buffer {
  const bytes = Buffer.alloc(content.length + 12);
  bytes.writeUInt32BE(content.length);
  bytes.write(type, 4);
  content.copy(bytes, 8);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** Encodes RGBA pixels as a PNG file. An image with a side above `maxSide` is downsampled by an integer factor. */
export function encodePng({ width: fullWidth, height: fullHeight, data }: Pixels, maxSide: number): Buffer {
  const stride = Math.ceil(Math.max(fullWidth, fullHeight) / maxSide);
  const [width, height] = [Math.ceil(fullWidth / stride), Math.ceil(fullHeight / stride)];
  // Each row starts with a zero, for no filter.
  const rows = Buffer.alloc(height * (1 + 4 * width));
  for (let y = 0; y < height; y++) {
    const [from, to] = [4 * y * stride * fullWidth, y * (1 + 4 * width) + 1];
    if (stride === 1) rows.set(data.subarray(from, from + 4 * width), to);
    else for (let i = 0; i < 4 * width; i++) rows[to + i] = data[from + (i & ~3) * stride + (i & 3)];
  }
  const header = Buffer.alloc(13);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  header.set([BIT_DEPTH, RGBA], 8);
  // Level 4 takes six times as long, for a file that is a fifth smaller.
  const content = deflateSync(rows, { level: 3 });
  return Buffer.concat([SIGNATURE, chunk('IHDR', header), chunk('IDAT', content), chunk('IEND', Buffer.alloc(0))]);
}
