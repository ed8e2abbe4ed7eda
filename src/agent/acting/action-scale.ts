import { select, type Tensor, tf } from '../../engine/index.js';
import { leavesOf, type Space } from '../../env/spaces.js';
import { DivergenceError } from '../member/state.js';

/** Rounds a bound to float32 without leaving the range. `inward` is 1 for a lower bound and −1 for an upper one. */
function roundInward(bound: number, inward: number): number {
  const rounded = Math.fround(bound);
  return (rounded - bound) * inward < 0 ? Math.fround(rounded + inward * Math.abs(rounded) * 2 ** -23) : rounded;
}

export function isBounded(low: number, high: number): boolean {
  // Gymnasium's environments often write "unbounded" as the largest float32.
  return high - low < 1e30;
}

/**
 * Converts between an environment's actions and a policy's. In the policy's units, the bounds of a Box are −1 and 1.
 * Discrete actions, and elements without two finite bounds, are the same in both units.
 */
export class ActionScale {
  private readonly center: number[] = [];
  private readonly radius: number[] = [];
  private readonly low: number[] = [];
  private readonly high: number[] = [];
  private readonly isInteger: boolean[] = [];

  constructor(space: Space) {
    for (const leaf of leavesOf(space)) {
      const isInteger = leaf.kind === 'Box' && !leaf.dtype.startsWith('float');
      for (let i = 0; i < leaf.size; i++) {
        const [low, high] = leaf.kind === 'Box' ? [leaf.low[i], leaf.high[i]] : [-Infinity, Infinity];
        const bounded = isBounded(low, high);
        this.isInteger.push(isInteger);
        this.center.push(bounded ? (low + high) / 2 : 0);
        this.radius.push(bounded ? (high - low) / 2 : 1);
        this.low.push(isInteger ? Math.ceil(low) : roundInward(low, 1));
        this.high.push(isInteger ? Math.floor(high) : roundInward(high, -1));
      }
    }
  }

  /** Scales a flat batch of the environment's actions into `out`. */
  toPolicy(actions: Float32Array, out: Float32Array): void {
    const { center, radius } = this;
    for (let at = 0, i = 0; at < actions.length; at++) {
      out[at] = radius[i] === 0 ? 0 : (actions[at] - center[i]) / radius[i];
      if (++i === center.length) i = 0;
    }
  }

  /** Scales a flat batch of the policy's actions into `out`, clipped to the bounds. */
  toEnv(actions: Float32Array, out: Float32Array): void {
    const { center, radius, low, high } = this;
    for (let at = 0, i = 0; at < actions.length; at++) {
      if (!Number.isFinite(actions[at])) throw new DivergenceError(`its policy gave the action ${actions[at]}`);
      const value = center[i] + radius[i] * actions[at];
      out[at] = Math.min(high[i], Math.max(low[i], this.isInteger[i] ? Math.round(value) : value));
      if (++i === center.length) i = 0;
    }
  }

  /** `toEnv` as TF.js code, on [rows, size]. */
  traceToEnv(actions: Tensor): Tensor {
    const { center, radius, low, high, isInteger } = this;
    const value = tf.add(tf.mul(actions, radius), center);
    // tf.round rounds halves to even, while Math.round in `toEnv` rounds them up.
    const rounded = select(tf.tensor1d(isInteger, 'bool'), tf.floor(tf.add(value, 0.5)), value);
    const above = low.some(Number.isFinite) ? tf.maximum(rounded, low) : rounded;
    return high.some(Number.isFinite) ? tf.minimum(above, high) : above;
  }
}
