// Public helpers for the untraced functions of an algorithm: `networks` and `targets`.
import { spaceToData } from '../../env/space-data.js';
import type { Space } from '../../env/spaces.js';
import { isBounded } from '../acting/action-scale.js';
import type { ScoredRollout } from './llm-definition.js';

/**
 * Throws unless `actionSpace` is a Box whose bounds are all finite. Call it in `networks` if the policy squashes its
 * actions between the bounds, as with `tanh`. The error names `algorithm`.
 */
export function assertBoundedActions(algorithm: string, actionSpace: Space): void {
  if (actionSpace.kind === 'Box' && actionSpace.low.every((low, i) => isBounded(low, actionSpace.high[i]))) return;
  throw new TypeError(
    `${algorithm} needs actions with finite bounds, but the environment has ${actionSpace}. Bound them, or use PPO`,
  );
}

/** Whether two spaces have the same kind, shape, bounds and dtype. The parts of a Dict or a Tuple are compared too. */
export function isSameSpace(a: Space, b: Space): boolean {
  return JSON.stringify(spaceToData(a)) === JSON.stringify(spaceToData(b));
}

/**
 * Whether the rollouts of one group all have the same returns, so that comparing them gives no advantage. The metric
 * `flatGroups` is the share of groups for which this is true.
 */
export function isFlatGroup(group: readonly ScoredRollout[]): boolean {
  const returns = group.map(({ steps }) => steps.map((step) => step.return));
  return new Set(returns.flat()).size === 1 || new Set(returns.map(String)).size === 1;
}
