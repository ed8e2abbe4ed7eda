import { clip, oneHot, type Tensor, tf } from '../engine/index.js';
import { leavesOf, maskSize, type Space } from '../env/spaces.js';

/** Normalised observations are cut off at this many standard deviations. */
const LIMIT = 10;

/** How many inputs a network has for an observation: one per Box element or switch, one per discrete choice. */
export function featureCount(space: Space): number {
  return leavesOf(space).reduce((total, leaf) => total + (leaf.kind === 'Box' ? leaf.size : maskSize(leaf)), 0);
}

/** Turns flat observations into network inputs. Choices become one-hot; `scaling` applies to Box elements only. */
export function toFeatures(space: Space, flat: Tensor, scaling?: { mean: Tensor; scale: Tensor }): Tensor {
  const scaled = scaling ? clip(tf.mul(tf.sub(flat, scaling.mean), scaling.scale), -LIMIT, LIMIT) : flat;
  let offset = 0;
  const take = (from: Tensor, length: number): Tensor => {
    offset += length;
    return length === space.size ? from : tf.slice(from, [0, offset - length], [-1, length]);
  };
  const parts = leavesOf(space).flatMap((leaf) => {
    if (leaf.kind === 'Box') return [take(scaled, leaf.size)];
    if (leaf.kind === 'MultiBinary') return [take(flat, leaf.size)];
    return (leaf.kind === 'Discrete' ? [leaf.n] : leaf.nvec).map((n) => oneHot(tf.reshape(take(flat, 1), [-1]), n));
  });
  return parts.length === 1 ? parts[0] : tf.concat(parts, 1);
}
