import { count, z } from '../core/options.js';
import { leavesOf, type Space } from '../env/spaces.js';
import { type Encoder, type ImageEncoder, outputSides } from './encoder.js';
import { featureCount } from './features.js';
import { imageShapeOf, isImage } from './images.js';

/** The CNN that each image of an observation goes through. The lists have one entry for each layer. */
export interface CnnOptions {
  /** Each layer's output channels. The defaults of the three lists depend on the image's size. */
  channels?: readonly number[] | undefined;
  /** Each layer's kernel size. */
  kernels?: readonly number[] | undefined;
  strides?: readonly number[] | undefined;
  /** Default `same`. */
  padding?: 'same' | 'valid' | undefined;
  /** The fewest channels that a mutation leaves in a layer. Default 8. */
  minChannels?: number | undefined;
  /** The most channels that a mutation gives a layer. Default 128. */
  maxChannels?: number | undefined;
  /** The most layers that mutations give the CNN. Default 6. */
  maxLayers?: number | undefined;
}

/** `CnnOptions` with the defaults that do not depend on the image filled in. */
export interface CnnSettings extends CnnOptions {
  padding: 'same' | 'valid';
  minChannels: number;
  maxChannels: number;
  maxLayers: number;
}

const sizes = (max: number) => z.array(count.max(max)).min(1).max(32).readonly().optional();

/** @internal */
export const cnnSchema = z
  .strictObject({
    channels: sizes(1024),
    kernels: sizes(32),
    strides: sizes(32),
    padding: z.enum(['same', 'valid']).default('same'),
    minChannels: count.default(8),
    maxChannels: count.max(1024).default(128),
    maxLayers: count.max(32).default(6),
  })
  .refine(
    ({ channels, kernels, strides }) =>
      new Set([channels, kernels, strides].flatMap((list) => list?.length ?? [])).size <= 1,
    {
      error: 'must have as many channels as kernels and strides',
    },
  )
  .refine(({ minChannels, maxChannels }) => minChannels <= maxChannels, {
    error: 'has its minChannels above its maxChannels',
  });

/**
 * The default layers for an image whose shorter side is at least `from`. The first is the network of Mnih et al.
 * (2015).
 */
const DEFAULTS = [
  { from: 64, channels: [32, 64, 64], kernels: [8, 4, 3], strides: [4, 2, 1] },
  { from: 28, channels: [16, 32, 32], kernels: [3, 3, 3], strides: [2, 2, 2] },
  { from: 12, channels: [16, 32], kernels: [3, 3], strides: [2, 2] },
  { from: 0, channels: [16, 16], kernels: [3, 3], strides: [1, 2] },
];

/** The encoder for an observation space. Undefined if there is no image to convolve and `lstm` is 0. */
export function encoderFor(
  space: Space,
  { cnn, ...imageOptions }: { cnn?: CnnSettings; swapChannels?: boolean; stacked?: boolean },
  lstm: number,
): Encoder | undefined {
  const padding = cnn ? cnn.padding : 'same';
  const images: ImageEncoder[] = [];
  let features = 0;
  for (const leaf of leavesOf(space)) {
    const start = features;
    features += featureCount(leaf);
    if (!cnn || !isImage(leaf, imageOptions)) continue;
    const shape = imageShapeOf(leaf, space, imageOptions);
    const defaults = DEFAULTS.find(
      ({ from }) => Math.min(shape.height, shape.width) >= from,
    ) as (typeof DEFAULTS)[number];
    const layers = Array.from(cnn.channels ?? cnn.kernels ?? cnn.strides ?? defaults.channels, (_, i) => ({
      channels: cnn.channels?.[i] ?? defaults.channels[i] ?? 32,
      kernel: cnn.kernels?.[i] ?? defaults.kernels[i] ?? 3,
      stride: cnn.strides?.[i] ?? defaults.strides[i] ?? 1,
      residual: false,
    }));
    const image = { ...shape, start, layers };
    if (outputSides(image, padding).some((side) => side < 1))
      throw new RangeError(
        `net.cnn leaves nothing of an image of ${shape.height}×${shape.width}. Use smaller kernels or strides, or same padding`,
      );
    images.push(image);
  }
  return images.length > 0 || lstm > 0 ? { features, images, padding, lstm } : undefined;
}
