import { copyRow } from '../../core/arrays.js';
import type { Random } from '../../core/random.js';
import { randomAction } from '../../env/random-action.js';
import { maskSize, type Space } from '../../env/spaces.js';

/**
 * Epsilon-greedy exploration in which a random action may be repeated (Dabney et al., 2021), which explores further
 * than a new random action on every step. An action lasts `k` steps or more with probability 1 / k, up to `longest`.
 */
export class RandomActions {
  private readonly held: Float32Array;
  private readonly stepsLeft: Int32Array;
  private readonly meanLength: number;

  constructor(
    private readonly space: Space,
    rows: number,
    private readonly longest: number,
    private readonly random: Random,
  ) {
    this.held = new Float32Array(rows * space.size);
    this.stepsLeft = new Int32Array(rows);
    this.meanLength = 0;
    for (let k = 1; k <= longest; k++) this.meanLength += 1 / k;
  }

  /** Replaces some of a flat batch's actions with random ones. In the long run, the share `epsilon` is replaced. */
  apply(actions: Float32Array, masks: Float32Array, epsilon: number): void {
    const { space, held, stepsLeft, random, meanLength } = this;
    const startProbability = epsilon / (meanLength - epsilon * (meanLength - 1));
    for (let row = 0; row < stepsLeft.length; row++) {
      if (stepsLeft[row] === 0 || !this.isLegal(masks, row)) {
        stepsLeft[row] = 0;
        if (random.uniform() >= startProbability) continue;
        stepsLeft[row] = Math.min(this.longest, Math.floor(1 / (1 - random.uniform())));
        randomAction(space, masks, held, row, random);
      }
      stepsLeft[row]--;
      copyRow(held, row * space.size, actions, row * space.size, space.size);
    }
  }

  startEpisode(row: number): void {
    this.stepsLeft[row] = 0;
  }

  /**
   * Whether a row's held action is still legal. Only a Discrete action is looked up: any other needs a mask of all
   * ones.
   */
  private isLegal(masks: Float32Array, row: number): boolean {
    const size = maskSize(this.space);
    if (this.space.kind === 'Discrete') return masks[row * size + this.held[row]] === 1;
    for (let i = 0; i < size; i++) if (!masks[row * size + i]) return false;
    return true;
  }
}
