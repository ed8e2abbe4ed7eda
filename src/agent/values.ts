import type { Learner } from './learner.js';

/** Values are computed in blocks of this many rows, so that one program serves rollouts of any length. */
const VALUE_ROWS = 128;

/** The algorithm's values for flat observations, in the units of normalised rewards. Zeros if it has none. */
export function valuesOf(learner: Learner, observations: Float32Array): Float32Array {
  const { size } = learner.observationSpace;
  const values = new Float32Array(observations.length / size);
  if (!learner.definition.value) return values;
  const routine = learner.routine('value', (graph) => {
    const { definition } = graph.structure;
    const value = definition.value?.({
      ...graph.context({ noisy: false }),
      observation: graph.observation('observation', VALUE_ROWS),
    });
    const outputs = graph.perRow('value', { value }, VALUE_ROWS);
    if (outputs.value.size === VALUE_ROWS) return outputs;
    throw new TypeError(
      `${definition.name}.value() must return one number per row, got shape [${outputs.value.shape}]`,
    );
  });
  for (let row = 0; row < values.length; row += VALUE_ROWS) {
    routine.data.observation?.set(observations.subarray(row * size, (row + VALUE_ROWS) * size));
    routine.run();
    values.set(routine.outputs.value.subarray(0, values.length - row), row);
  }
  return values;
}
