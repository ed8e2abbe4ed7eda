// Which observations are images, and how their axes are read.
import { type Box, leavesOf, type Space } from '../env/spaces.js';

export interface ImageShape {
  /** The number of stacked frames. The CNN treats their channels as those of one image. */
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

const MIN_SIDE = 5;

const frameShapeOf = ({ shape }: Box, { stacked }: Stacking): readonly number[] => (stacked ? shape.slice(1) : shape);

/**
 * Whether a space is an image: a Box with three axes, or four for a stack, of which two are long enough to be height
 * and width. A uint8 Box may also have just two axes.
 */
export function isImage(space: Space, stacking: Stacking): space is Box {
  if (space.kind !== 'Box') return false;
  const frame = frameShapeOf(space, stacking);
  const hasAxes = frame.length === 3 || frame.length === 4 || (frame.length === 2 && space.dtype === 'uint8');
  return hasAxes && frame.slice(-3).filter((side) => side >= MIN_SIDE).length >= 2;
}

export function imagesIn(space: Space, stacking: Stacking): Box[] {
  return leavesOf(space).filter((leaf) => isImage(leaf, stacking));
}

/**
 * Guesses from an image's shape whether its channels come last, given that channels are few and that height and width
 * are often equal. Undefined if the shape gives no hint.
 */
export function looksChannelsLast(image: Box, stacking: Stacking): boolean | undefined {
  const [first, middle, last] = frameShapeOf(image, stacking).slice(-3);
  if (last === undefined || first === last) return undefined;
  const isSquare = middle >= MIN_SIDE && (middle === first || middle === last);
  return isSquare ? middle === first : last < first;
}

/** Whether a space has both an image that looks like [H, W, C] and one that looks like [C, H, W]. */
export function hasBothOrders(space: Space, stacking: Stacking): boolean {
  const guesses = imagesIn(space, stacking).map((image) => looksChannelsLast(image, stacking));
  return guesses.includes(true) && guesses.includes(false);
}

/**
 * How one of a space's images is read. `swapChannels` decides, unless the space has images of both orders: then it
 * decides only for those whose shape gives no hint.
 */
export function imageShapeOf(image: Box, space: Space, settings: Stacking & { swapChannels?: boolean }): ImageShape {
  const frame = frameShapeOf(image, settings);
  const [told, guessed] = [settings.swapChannels, looksChannelsLast(image, settings)];
  const order = hasBothOrders(space, settings) ? (guessed ?? told) : (told ?? guessed);
  const channelsLast = frame.length > 2 && (order ?? false);
  const [a, b, c] = [1, ...frame].slice(-3);
  const [channels, height, width] = channelsLast ? [c, a, b] : [a, b, c];
  return { frames: image.size / (a * b * c), channels, height, width, channelsLast };
}

export function pixelCount({ frames, channels, height, width }: ImageShape): number {
  return frames * channels * height * width;
}
