// Which observations are images, and how their axes are read.
import { type Box, leavesOf, type Space } from '../env/spaces.js';

export interface ImageShape {
  /** Stacked frames, whose channels are joined. */
  frames: number;
  channels: number;
  height: number;
  width: number;
  channelsLast: boolean;
}

const LEAST_SIDE = 5;

/** Three axes, or four for a stack, of which two are long enough to be sides. Bytes may be one plane. */
export function isImage(space: Space): space is Box {
  if (space.kind !== 'Box') return false;
  const { shape, dtype } = space;
  const hasAxes = shape.length === 3 || shape.length === 4 || (shape.length === 2 && dtype === 'uint8');
  return hasAxes && shape.slice(-3).filter((side) => side >= LEAST_SIDE).length >= 2;
}

export function imagesIn(space: Space): Box[] {
  return leavesOf(space).filter(isImage);
}

/** The order that a shape suggests, if it suggests one. Channels are few, and height and width are often equal. */
export function looksChannelsLast({ shape }: Box): boolean | undefined {
  if (shape.length === 2) return undefined;
  const [first, middle, last] = shape.slice(-3);
  if (last < LEAST_SIDE || first < LEAST_SIDE) return last < LEAST_SIDE;
  return (first === middle) === (middle === last) ? undefined : first === middle;
}

export function imageShapeOf(image: Box, swapChannels: boolean | undefined): ImageShape {
  const { shape } = image;
  if (shape.length === 2) return { frames: 1, channels: 1, height: shape[0], width: shape[1], channelsLast: false };
  const channelsLast = swapChannels ?? looksChannelsLast(image) ?? false;
  const [a, b, c] = shape.slice(-3);
  const [channels, height, width] = channelsLast ? [c, a, b] : [a, b, c];
  return { frames: shape.length === 4 ? shape[0] : 1, channels, height, width, channelsLast };
}

export function pixelCount({ frames, channels, height, width }: ImageShape): number {
  return frames * channels * height * width;
}
