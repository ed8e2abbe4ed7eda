import { assertColumn } from '../../buffers/columns.js';
import { assertRollout, type Rollout } from '../../buffers/rollout.js';
import type { Random } from '../../core/random.js';
import { maskSize } from '../../env/spaces.js';
import { actProgram } from '../acting/actor.js';
import { assertFiniteWeights } from '../member/state.js';
import { MEMORY, NEXT_MEMORY } from '../tracing/network-call.js';
import { teamRolloutBatch } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import { criticColumns } from './advantages.js';
import { IMPORTANCE } from './importance.js';
import type { Learner } from './learner.js';
import { gatherRows, Means, updateRunner } from './updates.js';

/** Every column that a minibatch is gathered from, for the whole rollout. */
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

/**
 * Declares the inputs of a minibatch, and returns the `batch` that a loss gets. `shapes` are those of `act`'s outputs,
 * for any number of rows.
 */
export function traceBatch(tracer: Tracer, rows: number, shapes: Readonly<Record<string, readonly number[]>>): unknown {
  const columns = Object.entries({ ...shapes, advantage: [], return: [], value: [] }).filter(
    ([name]) => !name.startsWith(MEMORY) && !name.startsWith(NEXT_MEMORY),
  );
  const { team } = tracer.structure;
  if (team)
    return teamRolloutBatch(
      tracer,
      rows,
      team,
      columns.flatMap(([name]) => (name === 'action' ? [] : name)),
    );
  return {
    ...Object.fromEntries(
      columns.map(([name, shape]) => [
        name,
        tracer.data(name, [rows, ...(name === 'action' ? [tracer.structure.actionSpace.size] : shape.slice(1))]),
      ]),
    ),
    observation: tracer.observation('observation', rows),
    actionMask: tracer.actionMask('actionMask', rows),
  };
}

/**
 * Returns a function that fills a minibatch with row numbers, from one shuffled pass after another. If a pass ends
 * inside a minibatch, the next pass fills the rest. So all minibatches have one size: none is left with a row or two,
 * and none needs its own program.
 */
export function minibatchSampler(rows: number, random: Random): (minibatch: Int32Array) => void {
  const order = rowNumbers(rows);
  let next = rows;
  return (minibatch) => {
    for (let filled = 0; filled < minibatch.length; ) {
      if (next === rows) {
        random.shuffle(order);
        next = 0;
      }
      const count = Math.min(minibatch.length - filled, rows - next);
      minibatch.set(order.subarray(next, next + count), filled);
      filled += count;
      next += count;
    }
  };
}

function rowNumbers(rows: number): Int32Array {
  const numbers = new Int32Array(rows);
  for (let row = 0; row < rows; row++) numbers[row] = row;
  return numbers;
}

/**
 * Replaces each sequence number in `starts` with that sequence's first row, and writes all the sequences' rows into
 * `minibatch`. An environment's last sequence may overlap the one before it, so that it has the full length.
 */
function expandSequences(starts: Int32Array, minibatch: Int32Array, numEnvs: number, rows: number): void {
  const length = minibatch.length / starts.length;
  for (const [i, sequence] of starts.entries()) {
    const step = Math.min(Math.floor(sequence / numEnvs) * length, rows / numEnvs - length);
    starts[i] = step * numEnvs + (sequence % numEnvs);
    for (let t = 0; t < length; t++) minibatch[t * starts.length + i] = starts[i] + t * numEnvs;
  }
}

/**
 * Whether `stopEarly` could return true. If so, a device must read back each minibatch's metrics before the next runs.
 */
function mayStopEarly({ definition, state }: Learner): boolean {
  if (!definition.stopEarly) return false;
  return state.hp.targetKl !== Infinity || definition.stopEarly(new Proxy({}, { get: () => Infinity }), state.hp);
}

/** Learns from a rollout, and returns the mean of each logged value. A shared rollout has importance weights. */
export async function learnOnPolicy(
  learner: Learner,
  rollout: unknown,
  isShared = false,
): Promise<Record<string, number>> {
  assertRollout(rollout, learner.observationSpace.size, maskSize(learner.actionSpace), learner.team !== undefined);
  const { definition, state } = learner;
  const rows = rollout.rewards.length;
  const { shapes, outputs } = actProgram(learner, rollout.numEnvs, false);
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
  const sequenceLength = learner.isRecurrent ? Math.min(learner.numericHp('maxSeqLen'), rows / numEnvs) : 1;
  const sequences = Math.ceil(rows / numEnvs / sequenceLength) * numEnvs;
  const starts = new Int32Array(Math.min(Math.ceil(learner.numericHp('batchSize') / sequenceLength), sequences));
  const size = starts.length * sequenceLength;
  const programs = Object.keys(definition.losses).map((loss) =>
    learner.updateProgram(`update ${loss} ${size} ${sequenceLength} ${isShared}`, (tracer) => {
      tracer.lstmStates.source = { sequenceLength };
      return tracer.update(loss, traceBatch(tracer, size, isShared ? { ...shapes, [IMPORTANCE]: [] } : shapes));
    }),
  );

  const columns = columnsOf(learner, rollout);
  const minibatch = sequenceLength > 1 ? new Int32Array(size) : starts;
  const fill = minibatchSampler(sequences, learner.random);
  const means = new Means();
  const metrics: Record<string, number> = {};
  const runUpdates = programs.map((program) => {
    const inputs = Object.entries(program.data as Record<string, Float32Array>).map(([name, input]) => ({
      column: columns[name],
      rows: name.startsWith(MEMORY) ? starts : minibatch,
      input,
    }));
    const runUpdate = updateRunner(learner, program, metrics);
    return (): void => {
      for (const { column, rows, input } of inputs) gatherRows(column, rows, input);
      runUpdate();
    };
  });
  const addMetrics = (): void => means.addAll(metrics);
  const defersSync = !mayStopEarly(learner);
  for (let left = learner.numericHp('updateEpochs') * rows; left > 0; left -= size) {
    fill(starts);
    if (sequenceLength > 1) expandSequences(starts, minibatch, numEnvs, rows);
    for (const runUpdate of runUpdates) runUpdate();
    learner.onSync(addMetrics);
    if (defersSync) continue;
    const reading = learner.sync([]);
    if (reading) await reading;
    if (definition.stopEarly?.(metrics, state.hp)) break;
  }
  const reading = learner.sync();
  if (reading) await reading;
  assertFiniteWeights(state);
  // The normaliser is updated last, so that learning scales observations as acting did, and the first ratio is 1.
  learner.observe(rollout.observations);
  state.steps += rows;
  learner.diagnose(means.values);
  return means.values;
}
