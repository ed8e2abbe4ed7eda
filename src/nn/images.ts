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

/** Whether `frameStack` has put an axis in front of every Box. */
export interface Stacking {
  stacked?: boolean;
}

const LEAST_SIDE = 5;

const frameOf = ({ shape }: Box, { stacked }: Stacking): readonly number[] => (stacked ? shape.slice(1) : shape);

/** Three axes, or four for a stack, of which two are long enough to be sides. Bytes may be one plane. */
export function isImage(space: Space, stacking: Stacking): space is Box {
  if (space.kind !== 'Box') return false;
  const frame = frameOf(space, stacking);
  const hasAxes = frame.length === 3 || frame.length === 4 || (frame.length === 2 && space.dtype === 'uint8');
  return hasAxes && frame.slice(-3).filter((side) => side >= LEAST_SIDE).length >= 2;
}

export function imagesIn(space: Space, stacking: Stacking): Box[] {
  return leavesOf(space).filter((leaf) => isImage(leaf, stacking));
}

/** The order that a shape suggests, if it suggests one. Channels are few, and height and width are often equal. */
export function looksChannelsLast(image: Box, stacking: Stacking): boolean | undefined {
  const [first, middle, last] = frameOf(image, stacking).slice(-3);
  if (last === undefined || first === last) return undefined;
  const isSquare = middle >= LEAST_SIDE && (middle === first || middle === last);
  return isSquare ? middle === first : last < first;
}

export function imageShapeOf(image: Box, settings: Stacking & { swapChannels?: boolean }): ImageShape {
  const frame = frameOf(image, settings);
  const channelsLast = frame.length > 2 && (settings.swapChannels ?? looksChannelsLast(image, settings) ?? false);
  const [a, b, c] = [1, ...frame].slice(-3);
  const [channels, height, width] = channelsLast ? [c, a, b] : [a, b, c];
  return { frames: image.size / (a * b * c), channels, height, width, channelsLast };
}

export function pixelCount({ frames, channels, height, width }: ImageShape): number {
  return frames * channels * height * width;
}
