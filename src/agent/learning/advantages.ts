// Computes the values, advantages and returns of a rollout.
import { estimateAdvantages, type Rollout, rowsWithFinalObservation } from '../../buffers/rollout.js';
import { type PlacedAgent, STATUS } from '../../env/team.js';
import { valuesOf } from '../acting/values.js';
import { addRewards, type RewardSteps, rewardScale } from '../member/normalizers.js';
import { MEMORY, NEXT_MEMORY } from '../tracing/network-call.js';
import { IMPORTANCE } from './importance.js';
import type { Learner } from './learner.js';

function concatenate(parts: readonly Float32Array[]): Float32Array {
  const all = new Float32Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    all.set(part, offset);
    offset += part.length;
  }
  return all;
}

/** The values of each row, then of each last observation, then of the final observation of each of the `endRows`. */
function allValues(learner: Learner, rollout: Rollout, endRows: readonly number[]): Float32Array {
  const { observations, lastObservations, finalObservations, outputs, numEnvs, rewards } = rollout;
  const finals = endRows.map((row) => finalObservations.get(row) as Float32Array);
  const columns: Record<string, Float32Array> = {
    observation: concatenate([observations, lastObservations, ...finals]),
  };
  for (const name of Object.keys(outputs).filter((output) => output.startsWith(MEMORY))) {
    const after = outputs[NEXT_MEMORY + name.slice(MEMORY.length)];
    const width = after.length / rewards.length;
    const rowOf = (row: number): Float32Array => after.subarray(row * width, (row + 1) * width);
    columns[name] = concatenate([outputs[name], after.subarray(-numEnvs * width), ...endRows.map(rowOf)]);
  }
  return valuesOf(learner, columns);
}

/** Rewrites a team's rollout and its values as if each agent had its own environment, so that GAE can run on them. */
function splitByAgent(
  rollout: Rollout,
  values: Float32Array,
  endRows: readonly number[],
  team: readonly PlacedAgent[],
): { steps: RewardSteps; values: Float32Array } {
  const { observations, lastObservations, finalObservations, numEnvs } = rollout;
  const [rows, agents] = [rollout.rewards.length, team.length];
  const size = observations.length / rows;
  const steps = {
    numEnvs: numEnvs * agents,
    rewards: new Float32Array(rows * agents),
    terminated: new Uint8Array(rows * agents),
    truncated: new Uint8Array(rows * agents),
    absent: new Uint8Array(rows * agents),
  };
  const finals: number[] = [];
  let endsSeen = 0;
  for (let row = 0; row < rows; row++) {
    const isLast = row === endRows[endsSeen];
    const next = isLast ? rows + numEnvs + endsSeen++ : row + numEnvs;
    const after = isLast
      ? (finalObservations.get(row) as Float32Array)
      : next < rows
        ? observations.subarray(next * size)
        : lastObservations.subarray((next - rows) * size);
    for (const [i, { at }] of team.entries()) {
      const index = row * agents + i;
      const acted = observations[row * size + at.status + STATUS.acting] === 1;
      steps.absent[index] = Number(!acted);
      steps.rewards[index] = after[at.status + STATUS.reward];
      if (!acted || after[at.status + STATUS.terminated]) steps.terminated[index] = 1;
      else if (isLast || !after[at.status + STATUS.acting]) {
        steps.truncated[index] = 1;
        finals.push(values[next * agents + i]);
      }
    }
  }
  return { steps, values: concatenate([values.subarray(0, (rows + numEnvs) * agents), Float32Array.from(finals)]) };
}

function returnsOf(advantages: Float32Array, values: Float32Array, traces: Float32Array | undefined): Float32Array {
  const returns = new Float32Array(advantages.length);
  for (let row = 0; row < returns.length; row++)
    returns[row] = (traces ? traces[row] : 1) * advantages[row] + values[row];
  return returns;
}

/** Each row's value, advantage and return. In a team, each has a number for every agent. */
export function criticColumns(learner: Learner, rollout: Rollout): Record<string, Float32Array> {
  const { team, rewardStats } = learner;
  const gamma = learner.numericHp('gamma');
  const endRows = rowsWithFinalObservation(rollout, team !== undefined);
  const joint = allValues(learner, rollout, endRows);
  const { steps, values } = team ? splitByAgent(rollout, joint, endRows, team) : { steps: rollout, values: joint };
  if (rewardStats) addRewards(rewardStats, steps, gamma);
  // On another member's steps, V-trace keeps the targets those of this member's policy.
  const traces: Float32Array | undefined = rollout.outputs[IMPORTANCE]?.map((weight) => Math.min(1, weight));
  const advantage = estimateAdvantages(steps, values, {
    traces,
    gamma,
    lambda: learner.numericHp('gaeLambda'),
    rewardScale: rewardScale(rewardStats),
  });
  return { value: values, advantage, return: returnsOf(advantage, values, traces) };
}
