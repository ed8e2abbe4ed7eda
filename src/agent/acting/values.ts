import type { Tensor } from '../../engine/index.js';
import type { Learner } from '../learning/learner.js';
import { joinAgents, viewsOf } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';

/** `mapRows` works in blocks of this many rows, so that one program serves rollouts of any length. */
const BLOCK_ROWS = 128;

export function traceValue(tracer: Tracer, rows: number): Record<string, Tensor> {
  const { definition, team } = tracer.structure;
  const context = tracer.context({ noisy: false });
  if (team)
    return joinAgents(
      tracer,
      'value',
      definition.value?.({ ...context, agents: viewsOf(tracer, rows, team) }),
      rows,
      team,
    );
  const value = definition.value?.({ ...context, observation: tracer.observation('observation', rows) });
  const outputs = tracer.perRow('value', { value }, rows);
  if (outputs.value.size === rows) return outputs;
  throw new TypeError(`${definition.name}.value() must return one number per row, got shape [${outputs.value.shape}]`);
}

/**
 * The algorithm's values, in the units of normalised rewards: one for each row, or in a team for each row and agent.
 * All zeros if the algorithm has no `value`. `columns` has the flat `observation`, and the states of any LSTMs.
 */
export function valuesOf(learner: Learner, columns: Record<string, Float32Array>): Float32Array {
  if (learner.definition.value)
    return mapRows(learner, 'value', (tracer, rows) => traceValue(tracer, rows).value, columns);
  return new Float32Array((columns.observation.length / learner.observationSpace.size) * (learner.team?.length ?? 1));
}

/** Runs a traced function with one number for each row, or in a team for each row and agent. `key` names the function. */
export function mapRows(
  learner: Learner,
  key: string,
  trace: (tracer: Tracer, rows: number) => Tensor,
  columns: Record<string, Float32Array>,
): Float32Array {
  const rows = columns.observation.length / learner.observationSpace.size;
  const agents = learner.team?.length ?? 1;
  const results = new Float32Array(rows * agents);
  const program = learner.program(key, (tracer) => ({ result: trace(tracer, BLOCK_ROWS) }));
  const data = program.data as Record<string, Float32Array>;
  for (let row = 0; row < rows; row += BLOCK_ROWS) {
    for (const name in data) {
      const input = data[name];
      const width = input.length / BLOCK_ROWS;
      if (columns[name]) input.set(columns[name].subarray(row * width, (row + BLOCK_ROWS) * width));
      else input.fill(name === 'actionMask' ? 1 : 0);
    }
    program.run();
    results.set(program.outputs.result.subarray(0, (rows - row) * agents), row * agents);
  }
  return results;
}
