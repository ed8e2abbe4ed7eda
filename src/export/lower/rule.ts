import type { Recorded } from '../../engine/index.js';
import { tf } from '../../engine/index.js';
import type { Axes } from '../../engine/lower/rule.js';
import type { Node } from '../node.js';

/**
 * Translates one TF.js kernel, whose call the engine has already checked. `outputs` has the shapes that TF.js expects,
 * and the results are reshaped to them afterwards.
 */
export type Rule = (
  inputs: Readonly<Record<string, Node>>,
  attrs: never,
  outputs: readonly Recorded[],
) => Node | Node[];

export type Rules = Readonly<Record<string, Rule>>;

/** Normalises `axes` to non-negative indices. No axes means all of them. */
export function axesOf(axes: Axes, x: Node): number[] {
  return tf.util.parseAxisParam(axes as number[], x.shape as number[]);
}
