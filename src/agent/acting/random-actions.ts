import type { Random } from '../../core/random.js';
import { copyRow } from '../../env/flat.js';
import { randomAction } from '../../env/random-action.js';
import { maskSize, type Space } from '../../env/spaces.js';

/**
 * Epsilon-greedy exploration in which a random action may be held for a while (Dabney et al., 2021), and so gets
 * further than dithering does. It lasts `k` steps or more with chance 1 / k, up to `longest`.
 */
export class RandomActions {
  private readonly held: Float32Array;
  private readonly left: Int32Array;
  private readonly meanLength: number;

  constructor(
    private readonly space: Space,
    rows: number,
    private readonly longest: number,
    private readonly random: Random,
  ) {
    this.held = new Float32Array(rows * space.size);
    this.left = new Int32Array(rows);
    this.meanLength = 0;
    for (let k = 1; k <= longest; k++) this.meanLength += 1 / k;
  }

  /** Replaces some of a flat batch of actions: in the long run, the share `epsilon` of them. */
  apply(actions: Float32Array, masks: Float32Array, epsilon: number): void {
    const { space, held, left, random, meanLength } = this;
    const start = epsilon / (meanLength - epsilon * (meanLength - 1));
    for (let row = 0; row < left.length; row++) {
      if (left[row] === 0 || !this.isLegal(masks, row)) {
        left[row] = 0;
        if (random.uniform() >= start) continue;
        left[row] = Math.min(this.longest, Math.floor(1 / (1 - random.uniform())));
        randomAction(space, masks, held, row, random);
      }
      left[row]--;
      copyRow(held, row * space.size, actions, row * space.size, space.size);
    }
  }

  startEpisode(row: number): void {
    this.left[row] = 0;
  }

  /** Only a single choice is looked up in its mask. Other actions are held only while nothing is masked. */
  private isLegal(masks: Float32Array, row: number): boolean {
    const size = maskSize(this.space);
    if (this.space.kind === 'Discrete') return masks[row * size + this.held[row]] === 1;
    for (let i = 0; i < size; i++) if (!masks[row * size + i]) return false;
    return true;
  }
}
