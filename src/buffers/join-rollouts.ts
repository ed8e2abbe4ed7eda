import { sum } from '../core/statistics.js';
import type { Rollout } from './rollout.js';

type Column = Float32Array | Uint8Array;

/** Copies each `block` values of `column` into `joined`: the first to `start`, and the rest at intervals of `stride`. */
function copyBlocks(column: Column, block: number, joined: Column, start: number, stride: number): void {
  for (let from = 0, to = start; from < column.length; from += block, to += stride) {
    if (block > 64) joined.set(column.subarray(from, from + block), to);
    else for (let i = 0; i < block; i++) joined[to + i] = column[from + i];
  }
}

/**
 * Joins rollouts into one. Each list in `rounds` has the rollouts of the same sets of environments over the same steps,
 * which go side by side. The rounds follow each other in time.
 */
export function joinRollouts(rounds: readonly (readonly Rollout[])[]): Rollout {
  const numEnvs = sum(rounds[0].map((part) => part.numEnvs));
  // Where each part's first row goes. Its later steps follow at intervals of `numEnvs` rows.
  const placed: { part: Rollout; start: number }[] = [];
  let rows = 0;
  for (const parts of rounds) {
    let start = rows;
    for (const part of parts) {
      placed.push({ part, start });
      start += part.numEnvs;
      rows += part.rewards.length;
    }
  }
  const join = <T extends Column>(columnOf: (part: Rollout) => T): T => {
    const first = columnOf(rounds[0][0]);
    const width = first.length / rounds[0][0].rewards.length;
    const joined = new (first.constructor as new (length: number) => T)(rows * width);
    for (const { part, start } of placed)
      copyBlocks(columnOf(part), part.numEnvs * width, joined, start * width, numEnvs * width);
    return joined;
  };
  const finalObservations = new Map<number, Float32Array>();
  for (const { part, start } of placed) {
    for (const [row, observation] of part.finalObservations)
      finalObservations.set(start + Math.floor(row / part.numEnvs) * numEnvs + (row % part.numEnvs), observation);
  }
  const last = rounds[rounds.length - 1];
  const size = last[0].lastObservations.length / last[0].numEnvs;
  const lastObservations = new Float32Array(numEnvs * size);
  for (const [i, part] of last.entries()) lastObservations.set(part.lastObservations, placed[i].start * size);
  const names = Object.keys(rounds[0][0].outputs);
  return {
    numEnvs,
    observations: join((part) => part.observations),
    actionMasks: join((part) => part.actionMasks),
    outputs: Object.fromEntries(names.map((name) => [name, join((part) => part.outputs[name])])),
    rewards: join((part) => part.rewards),
    terminated: join((part) => part.terminated),
    truncated: join((part) => part.truncated),
    finalObservations,
    lastObservations,
  };
}
