import { assertColumn } from '../../buffers/columns.js';
import { assertRollout, type Rollout } from '../../buffers/rollout.js';
import type { Random } from '../../core/random.js';
import { maskSize } from '../../env/spaces.js';
import { actRoutine } from '../acting/actor.js';
import { assertFiniteWeights } from '../member/state.js';
import { MEMORY, NEXT_MEMORY } from '../tracing/network-call.js';
import { teamRolloutBatch } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import { criticColumns } from './advantages.js';
import type { Learner } from './learner.js';
import { gatherRows, Means, updateRunner } from './updates.js';

/** Every column of the batch, for the whole rollout. */
function columnsOf(learner: Learner, rollout: Rollout): Record<string, Float32Array> {
  const { numEnvs, terminated, truncated, rewards } = rollout;
  const keep = learner.isRecurrent && {
    keep: rewards.map((_, row) => Number(!terminated[row - numEnvs] && !truncated[row - numEnvs])),
  };
  return {
    ...rollout.outputs,
    observation: rollout.observations,
    actionMask: rollout.actionMasks,
    ...keep,
    ...criticColumns(learner, rollout),
  };
}

/** The batch that a loss sees. `shapes` are those of what `act` returns, for any number of rows. */
export function traceBatch(graph: Tracer, rows: number, shapes: Readonly<Record<string, readonly number[]>>): unknown {
  const columns = Object.entries({ ...shapes, advantage: [], return: [], value: [] }).filter(
    ([name]) => !name.startsWith(MEMORY) && !name.startsWith(NEXT_MEMORY),
  );
  const { team: seats } = graph.structure;
  if (seats)
    return teamRolloutBatch(
      graph,
      rows,
      seats,
      columns.flatMap(([name]) => (name === 'action' ? [] : name)),
    );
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

/** Turns the numbers of sequences into their first rows, and lists all their rows. The last ones overlap, to be whole. */
function unroll(starts: Int32Array, minibatch: Int32Array, numEnvs: number, rows: number): void {
  const length = minibatch.length / starts.length;
  for (const [i, sequence] of starts.entries()) {
    const step = Math.min(Math.floor(sequence / numEnvs) * length, rows / numEnvs - length);
    starts[i] = step * numEnvs + (sequence % numEnvs);
    for (let t = 0; t < length; t++) minibatch[t * starts.length + i] = starts[i] + t * numEnvs;
  }
}

/** Whether each minibatch's results are needed before the next. On a device that costs a read apiece. */
function mayStopEarly({ definition, state }: Learner): boolean {
  if (!definition.stopEarly) return false;
  return state.hp.targetKl !== Infinity || definition.stopEarly(new Proxy({}, { get: () => Infinity }), state.hp);
}

/** Learns from a rollout, and returns the mean of each logged value. */
export async function learnOnPolicy(learner: Learner, rollout: unknown): Promise<Record<string, number>> {
  assertRollout(rollout, learner.observationSpace.size, maskSize(learner.actionSpace), learner.team !== undefined);
  const { definition, state, device } = learner;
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
  // A minibatch is made of sequences, step by step. Without an LSTM each is a single step.
  const { numEnvs } = rollout;
  const sequenceLength = learner.isRecurrent ? Math.min(learner.setting('maxSeqLen'), rows / numEnvs) : 1;
  const sequences = Math.ceil(rows / numEnvs / sequenceLength) * numEnvs;
  const starts = new Int32Array(Math.min(Math.ceil(learner.setting('batchSize') / sequenceLength), sequences));
  const size = starts.length * sequenceLength;
  const routines = Object.keys(definition.losses).map((loss) =>
    learner.updateRoutine(`update ${loss} ${size} ${sequenceLength}`, (graph) => {
      graph.memories.source = { sequenceLength };
      return graph.update(loss, traceBatch(graph, size, shapes));
    }),
  );

  const columns = columnsOf(learner, rollout);
  const minibatch = sequenceLength > 1 ? new Int32Array(size) : starts;
  const fill = shuffler(sequences, learner.random);
  const means = new Means();
  const metrics: Record<string, number> = {};
  const runUpdates = routines.map((routine) => updateRunner(learner, routine, metrics));
  const addMetrics = (): void => means.addAll(metrics);
  const isBatched = device && !mayStopEarly(learner);
  for (let left = learner.setting('updateEpochs') * rows; left > 0; left -= size) {
    fill(starts);
    if (sequenceLength > 1) unroll(starts, minibatch, numEnvs, rows);
    for (let i = 0; i < routines.length; i++) {
      const { data } = routines[i];
      for (const name in data)
        gatherRows(columns[name], name.startsWith(MEMORY) ? starts : minibatch, data[name] as Float32Array);
      runUpdates[i]();
    }
    learner.onSync(addMetrics);
    if (isBatched) continue;
    if (device) await learner.sync([]);
    if (definition.stopEarly?.(metrics, state.hp)) break;
  }
  if (device) await learner.sync();
  assertFiniteWeights(state);
  // Only now, so that learning sees the observations as acting saw them and the first ratio is 1.
  learner.observe(rollout.observations);
  state.steps += rows;
  learner.diagnose(means.values);
  return means.values;
}
