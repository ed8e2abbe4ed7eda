import { clip, oneHot, type Tensor, tf } from '../engine/index.js';
import { type Box, leavesOf, maskSize, type Space } from '../env/spaces.js';
import { isImage, type Stacking } from './images.js';

/** Normalised observations are cut off at this many standard deviations. */
const LIMIT = 10;

/**
 * How many inputs a network has for an observation: one per Box or MultiBinary element, and one per discrete choice.
 */
export function featureCount(space: Space): number {
  return leavesOf(space).reduce((total, leaf) => total + (leaf.kind === 'Box' ? leaf.size : maskSize(leaf)), 0);
}

/** `width` columns of [rows, n], from `start` on. */
export function columns(tensor: Tensor, start: number, width: number): Tensor {
  return tf.slice(tensor, [0, start], [-1, width]);
}

interface Scaling {
  mean: Tensor;
  scale: Tensor;
}

/** Rescales pixels from their bounds to [0, 1], if the bounds are finite and the same for every pixel. */
function toUnit({ low, high }: Box, pixels: Tensor): Tensor {
  const range = high[0] - low[0];
  if (!(range > 0 && range < 1e30) || low.some((bound, i) => bound !== low[0] || high[i] !== high[0])) return pixels;
  return tf.mul(low[0] === 0 ? pixels : tf.sub(pixels, low[0]), 1 / range);
}

/**
 * Turns the observations that start at column `first` of a flat batch into network inputs. Discrete values become
 * one-hot. `scaling` normalises Box elements. If `images` is given, images are rescaled by their bounds instead.
 */
export function toFeatures(
  space: Space,
  flat: Tensor,
  { scaling, images, first = 0 }: { scaling?: Scaling; images: Stacking | undefined; first?: number },
): Tensor {
  let offset = first;
  const take = (length: number): Tensor => {
    offset += length;
    return length === flat.shape[1] ? flat : columns(flat, offset - length, length);
  };
  const parts = leavesOf(space).flatMap((leaf) => {
    if (leaf.kind === 'Discrete' || leaf.kind === 'MultiDiscrete')
      return (leaf.kind === 'Discrete' ? [leaf.n] : leaf.nvec).map((n) => oneHot(tf.reshape(take(1), [-1]), n));
    const start = offset;
    const values = take(leaf.size);
    if (images && isImage(leaf, images)) return [toUnit(leaf, values)];
    if (!scaling || leaf.kind === 'MultiBinary') return [values];
    const [mean, scale] = [scaling.mean, scaling.scale].map((vector) => tf.slice(vector, start, leaf.size));
    return [clip(tf.mul(tf.sub(values, mean), scale), -LIMIT, LIMIT)];
  });
  return parts.length === 1 ? parts[0] : tf.concat(parts, 1);
}
