import { deflateSync } from 'node:zlib';

export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
}

const SIGNATURE = Buffer.from('89504e470d0a1a0a', 'hex');
const [BIT_DEPTH, RGBA] = [8, 6];

// The CRC-32 table. `zlib.crc32` is missing from Node 20.6.
const CRC = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function chunk(type: string, content: Buffer): Buffer {
  const bytes = Buffer.alloc(content.length + 12);
  bytes.writeUInt32BE(content.length);
  bytes.write(type, 4);
  content.copy(bytes, 8);
  let crc = -1;
  for (let i = 4; i < bytes.length - 4; i++) crc = CRC[(crc ^ bytes[i]) & 255] ^ (crc >>> 8);
  bytes.writeInt32BE(~crc, bytes.length - 4);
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
