// Intermediate recombination, as in evolution strategies: a member's weights become a weighted mean of its relatives'.
// Members that share make different steps from the same data. Their mean has less of each one's noise, and it keeps
// their policies close, so that they can use each other's rollouts.
import type { MemberState } from '../agent/member/state.js';
import { deepEqual } from '../core/equal.js';
import { sum } from '../core/statistics.js';

/** Networks with a recent common ancestor have a cosine similarity near 1, and independent ones near 0. */
const MIN_SIMILARITY = 0.7;
/** A mean is over at most this many relatives. */
const MAX_PARENTS = 8;

function cosineSimilarity(a: Float32Array, b: Float32Array): number {
  let [product, squaresA, squaresB] = [0, 0, 0];
  for (let i = 0; i < a.length; i++) {
    product += a[i] * b[i];
    squaresA += a[i] * a[i];
    squaresB += b[i] * b[i];
  }
  return product / Math.sqrt(squaresA * squaresB);
}

/** Whether the same units have the same roles in two members' networks. Only then is their mean a working network. */
function areRelated(a: MemberState, b: MemberState): boolean {
  return Object.entries(a.networks).every(
    ([name, { architecture, weights }]) =>
      deepEqual(architecture, b.networks[name].architecture) &&
      (architecture.hidden.length === 0 || cosineSimilarity(weights, b.networks[name].weights) >= MIN_SIMILARITY),
  );
}

/**
 * The networks of `member`, with weights and Adam's moments averaged over its relatives in `population`. If that
 * `isRanked`, by falling fitness, then of n relatives the first counts n times and the last once.
 */
export function recombine(
  member: MemberState,
  population: readonly MemberState[],
  isRanked: boolean,
): MemberState['networks'] {
  const parents: MemberState[] = [];
  for (const other of population)
    if (parents.length < MAX_PARENTS && (other === member || areRelated(member, other))) parents.push(other);
  const counts = parents.map((_, rank) => (isRanked ? parents.length - rank : 1));
  const networks = structuredClone(member.networks);
  for (const [name, network] of Object.entries(networks)) {
    for (const field of ['weights', 'm', 'v'] as const) {
      const mean = network[field].fill(0);
      for (const [rank, parent] of parents.entries()) {
        const [values, share] = [parent.networks[name][field], counts[rank] / sum(counts)];
        for (let i = 0; i < mean.length; i++) mean[i] += share * values[i];
      }
    }
  }
  return networks;
}
