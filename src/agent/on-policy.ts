import { assertColumn } from '../buffers/columns.js';
import { assertRollout, estimateAdvantages, type Rollout } from '../buffers/rollout.js';
import type { Random } from '../core/random.js';
import { maskSize } from '../env/spaces.js';
import { actRoutine } from './acting.js';
import type { Graph } from './graph.js';
import type { Learner } from './learner.js';
import { assertFiniteWeights } from './member.js';
import { addRewards, rewardScale } from './normalizers.js';
import { gatherRows, Means, runUpdate } from './updates.js';
import { valuesOf } from './values.js';

/** The observations whose values `estimateAdvantages` needs, in its order. */
function observationsToValue(rollout: Rollout): Float32Array {
  const parts = [rollout.observations, rollout.lastObservations];
  for (let row = 0; row < rollout.truncated.length; row++) {
    if (rollout.truncated[row]) parts.push(rollout.finalObservations.get(row) as Float32Array);
  }
  const all = new Float32Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    all.set(part, offset);
    offset += part.length;
  }
  return all;
}

/** Every column of the batch, for the whole rollout. */
function columnsOf(learner: Learner, rollout: Rollout): Record<string, Float32Array> {
  const { rewardStats } = learner.state;
  const gamma = learner.setting('gamma');
  if (rewardStats) addRewards(rewardStats, rollout, gamma);
  const value = valuesOf(learner, observationsToValue(rollout));
  const advantage = estimateAdvantages(rollout, value, {
    gamma,
    lambda: learner.setting('gaeLambda'),
    rewardScale: rewardScale(rewardStats),
  });
  const target = new Float32Array(advantage.length);
  for (let row = 0; row < target.length; row++) target[row] = advantage[row] + value[row];
  return {
    ...rollout.outputs,
    observation: rollout.observations,
    actionMask: rollout.actionMasks,
    value,
    advantage,
    return: target,
  };
}

/** The batch that a loss sees. `shapes` are those of what `act` returns, for any number of rows. */
export function traceBatch(graph: Graph, rows: number, shapes: Readonly<Record<string, readonly number[]>>): unknown {
  const columns = Object.entries({ ...shapes, advantage: [], return: [], value: [] });
  return {
    ...Object.fromEntries(
      columns.map(([name, shape]) => [
        name,
        graph.data(name, [rows, ...(name === 'action' ? [graph.structure.actionSpace.size] : shape.slice(1))]),
      ]),
    ),
    observation: graph.observation('observation', rows),
    actionMask: graph.actionMask('actionMask', rows),
  };
}

/**
 * Fills minibatches from one shuffled pass after another. Where a pass runs out, the next one tops the minibatch up,
 * so all have one size: none is left with a row or two, and none needs a program of its own.
 */
function shuffler(rows: number, random: Random): (minibatch: Int32Array) => void {
  const order = new Int32Array(rows);
  for (let row = 0; row < rows; row++) order[row] = row;
  let next = rows;
  return (minibatch) => {
    for (let i = 0; i < minibatch.length; i++) {
      if (next === rows) {
        random.shuffle(order);
        next = 0;
      }
      minibatch[i] = order[next++];
    }
  };
}

/** Learns from a rollout, and returns the mean of each logged value. */
export function learnOnPolicy(learner: Learner, rollout: unknown): Record<string, number> {
  assertRollout(rollout, learner.observationSpace.size, maskSize(learner.actionSpace));
  const { definition, state } = learner;
  const rows = rollout.rewards.length;
  const { shapes, outputs } = actRoutine(learner, rollout.numEnvs, false);
  for (const name in outputs) {
    assertColumn(
      `rollout.outputs.${name}`,
      rollout.outputs[name],
      Float32Array,
      (outputs[name].length / rollout.numEnvs) * rows,
    );
  }
  const size = Math.min(learner.setting('batchSize'), rows);
  const routines = Object.keys(definition.losses).map((loss) =>
    learner.routine(`update ${loss} ${size}`, (graph) => graph.update(loss, traceBatch(graph, size, shapes))),
  );

  const columns = columnsOf(learner, rollout);
  const minibatch = new Int32Array(size);
  const fill = shuffler(rows, learner.random);
  const means = new Means();
  const metrics: Record<string, number> = {};
  for (let left = learner.setting('updateEpochs') * rows; left > 0; left -= size) {
    fill(minibatch);
    for (const routine of routines) {
      for (const name in routine.data) gatherRows(columns[name], minibatch, routine.data[name] as Float32Array);
      runUpdate(routine, metrics);
    }
    means.addAll(metrics);
    if (definition.stopEarly?.(metrics, state.hp)) break;
  }
  assertFiniteWeights(state);
  // Only now, so that learning sees the observations as acting saw them and the first ratio is 1.
  learner.observe(rollout.observations);
  state.steps += rows;
  learner.diagnose(means.values);
  return means.values;
}
