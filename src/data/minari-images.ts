// Decodes the images that Minari stores as JPEG, with libjpeg-turbo as Python does, so the pixels are the same.
import { lengthOf } from '../core/arrays.js';
import { type Box, leavesOf, type Space } from '../env/spaces.js';
import { type Column, type ColumnTree, partName, partsOf } from './columns.js';

type Decode = (file: Uint8Array) => { width: number; height: number; data: Uint8ClampedArray };

/** Replaces each column of JPEG files in a tree with a column of their pixels. */
export type ImageDecoder = (tree: ColumnTree, space: Space | undefined) => ColumnTree;

/** Whether Minari takes a space for an image. */
function isImage(space: Space): space is Box {
  return (
    space.kind === 'Box' &&
    space.dtype === 'uint8' &&
    [2, 3].includes(space.shape.length) &&
    Math.min(space.shape[0], space.shape[1]) >= 32 &&
    space.low.every((low, i) => low === 0 && space.high[i] === 255)
  );
}

/** The content decides, since datasets without `jpeg_encoding` in their metadata come in both forms. */
function holdsJpeg(column: Column): boolean {
  if (column.rows === 0 || column.shape.length > 1) return false;
  const first = column.bytes?.(0);
  return first !== undefined && [0xff, 0xd8, 0xff, 0xe0].every((byte, i) => first[i] === byte);
}

function pixelColumn(column: Column, { shape }: Box, decode: Decode): Column {
  const [height, width, channels = 1] = shape;
  const decodeRow = (row: number): Uint8ClampedArray => {
    let image: ReturnType<Decode>;
    try {
      image = decode(column.bytes?.(row) ?? new Uint8Array());
    } catch (cause) {
      throw new Error(`${column.name}, row ${row}: the JPEG image is cut short or damaged`, { cause });
    }
    if (image.height === height && image.width === width && [1, 3].includes(channels)) return image.data;
    throw new RangeError(
      `${column.name}, row ${row}: a JPEG image of ${image.height} by ${image.width} does not fit the shape [${shape.join(', ')}]`,
    );
  };
  return {
    name: column.name,
    rows: column.rows,
    shape,
    read(start, end) {
      const values = new Uint8Array((end - start) * lengthOf(shape));
      for (let row = start, at = 0; row < end; row++) {
        const rgba = decodeRow(row);
        for (let pixel = 0; pixel < rgba.length; pixel += 4)
          for (let channel = 0; channel < channels; channel++) values[at++] = rgba[pixel + channel];
      }
      return values;
    },
  };
}

/** Loads the JPEG library, unless these spaces have no images. */
export async function imageDecoderFor(spaces: readonly Space[]): Promise<ImageDecoder> {
  const images = new Set<Space>(spaces.flatMap((space) => leavesOf(space)).filter(isImage));
  if (images.size === 0) return (tree) => tree;
  const { decode } = await import('@cwasm/jpeg-turbo');
  const decodeTree: ImageDecoder = (tree, space) => {
    if (!(tree instanceof Map))
      return space?.kind === 'Box' && images.has(space) && holdsJpeg(tree) ? pixelColumn(tree, space, decode) : tree;
    const inner = partsOf(space);
    return new Map([...tree].map(([key, part]) => [key, decodeTree(part, inner.get(partName(key)))]));
  };
  return decodeTree;
}
