import { isRecord } from '../core/options.js';
import { show } from '../core/text.js';
import { assertColumn } from './columns.js';

/**
 * Consecutive steps of `numEnvs` environments. The arrays are flat, with step `t` of environment `e` in row
 * `t * numEnvs + e`.
 */
export interface Rollout {
  numEnvs: number;
  /** The observations as the environment gave them, not normalised. */
  observations: Float32Array;
  /** The legal actions of each row. Empty for Box actions. */
  actionMasks: Float32Array;
  /** What the algorithm's `act` returned: `action`, in the policy's own units, and such things as `logProb`. */
  outputs: Record<string, Float32Array>;
  rewards: Float32Array;
  terminated: Uint8Array;
  truncated: Uint8Array;
  /** The true last observation of each truncated row, by row. For a team, of each terminated row too. */
  finalObservations: Map<number, Float32Array>;
  /** Each environment's observation after the last step. */
  lastObservations: Float32Array;
}

export function assertRollout(
  value: unknown,
  observationSize: number,
  maskSize: number,
  isTeam = false,
): asserts value is Rollout {
  if (!isRecord(value) || !isRecord(value.outputs) || !(value.finalObservations instanceof Map)) {
    throw new TypeError(
      `Expected a rollout, such as "await collectRollouts(agent, env, steps)" gives, got ${show(value)}`,
    );
  }
  const { numEnvs, rewards, terminated, truncated, finalObservations } = value as unknown as Rollout;
  const rows = rewards?.length;
  if (!Number.isInteger(numEnvs) || !(numEnvs > 0) || !(rows > 0) || rows % numEnvs !== 0) {
    throw new RangeError(
      `A rollout needs the same number of rewards, at least one, for each of its ${numEnvs} environments, got ${rows}`,
    );
  }
  assertColumn('rollout.rewards', rewards, Float32Array, rows);
  assertColumn('rollout.observations', value.observations, Float32Array, rows * observationSize);
  assertColumn('rollout.actionMasks', value.actionMasks, Float32Array, rows * maskSize);
  assertColumn('rollout.terminated', value.terminated, Uint8Array, rows);
  assertColumn('rollout.truncated', truncated, Uint8Array, rows);
  assertColumn('rollout.lastObservations', value.lastObservations, Float32Array, numEnvs * observationSize);
  for (const row of rowsWithFinalObservation({ terminated, truncated }, isTeam))
    assertColumn(`rollout.finalObservations.get(${row})`, finalObservations.get(row), Float32Array, observationSize);
}

/** The truncated rows. A team's last rewards come with its final observation, so there terminated rows count too. */
export function rowsWithFinalObservation(
  { terminated, truncated }: Pick<Rollout, 'terminated' | 'truncated'>,
  isTeam: boolean,
): number[] {
  const rows: number[] = [];
  for (let row = 0; row < truncated.length; row++) if (truncated[row] || (isTeam && terminated[row])) rows.push(row);
  return rows;
}

/**
 * Generalised advantage estimates. `values` has a value for each row, then for each last observation, then for the
 * final observation of each truncated row in order. A truncated row bootstraps from its final observation's value. The
 * sum stops at a termination and at a truncation. Where another policy acted, each row's `traces` entry, at most 1, is
 * how much of the sum passes back through that row, as in V-trace (Espeholt et al., 2018).
 */
export function estimateAdvantages(
  {
    numEnvs,
    rewards,
    terminated,
    truncated,
  }: Pick<Rollout, 'numEnvs' | 'terminated' | 'truncated'> & { rewards: ArrayLike<number> },
  values: Float32Array,
  { gamma, lambda, rewardScale, traces }: { gamma: number; lambda: number; rewardScale: number; traces?: Float32Array },
): Float32Array {
  const advantages = new Float32Array(rewards.length);
  let final = values.length;
  for (let row = rewards.length - 1; row >= 0; row--) {
    const next = row + numEnvs;
    const nextValue = truncated[row] ? values[--final] : values[next];
    const tdError = rewards[row] / rewardScale + (terminated[row] ? 0 : gamma * nextValue) - values[row];
    const continues = !terminated[row] && !truncated[row] && next < rewards.length;
    advantages[row] = tdError + (continues ? gamma * lambda * (traces ? traces[next] : 1) * advantages[next] : 0);
  }
  return advantages;
}
