// An algorithm's loss on one micro-batch, and its gradient for the adapter.

import { fixedValues, type Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { LlmDefinition } from '../agent/algorithm/llm-definition.js';
import { scalarsOf, tracedHyperparameters } from '../agent/tracing/tracer.js';
import { identify } from '../core/identity.js';
import { type Operands, select, type Tensor, tf, valueAndGrads } from '../engine/index.js';
import { byGroup, type Example, type TrainingSequence } from './examples.js';
import type { Adapter } from './lora.js';
import { MAX_PACK_SEQUENCES, packGroups } from './packing.js';
import type { Runtime } from './runtime.js';
import { splitParameters, tracedSize, tracePredictions, writePack } from './scoring.js';

/** Traces the batch that an algorithm's loss receives. With pairs, the rows alternate between chosen and rejected. */
function traceBatch(
  operands: Operands,
  size: number,
  predicted: Record<string, Tensor>,
  columns: readonly string[],
  paired: boolean,
): object {
  const shape = [MAX_PACK_SEQUENCES, size];
  const mask = operands.input('mask', shape);
  const places = operands.input('places', [MAX_PACK_SEQUENCES * size], 'int32');
  const tensors: Record<string, Tensor> = { mask };
  for (const name of columns) tensors[name] = operands.input(`column/${name}`, shape);
  for (const [name, values] of Object.entries(predicted))
    tensors[name] = tf.mul(tf.reshape(tf.gather(values, places), shape), mask);

  const side = (index: number): Record<string, Tensor> => {
    const rowsOf = (tensor: Tensor): Tensor =>
      tf.slice(tf.reshape(tensor, [-1, 2 * size]), [0, index * size], [-1, size]);
    return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, rowsOf(tensor)]));
  };
  const first = paired ? side(0) : tensors;
  const maskedMean = (name: string, values: Tensor, where: Tensor, total: string): Tensor => {
    if (String(values.shape) !== String(where.shape))
      throw new TypeError(`${name} takes the shape [${where.shape}], got [${values.shape}]`);
    return tf.div(tf.sum(select(where, tf.cast(values, 'float32'), 0)), operands.input(total, []));
  };
  const rowMean = (values: Tensor): Tensor => maskedMean('rowMean', values, tf.max(first.mask, 1), 'totalRows');
  if (paired) return { chosen: first, rejected: side(1), rowMean };
  return { ...tensors, rowMean, tokenMean: (values: Tensor) => maskedMean('tokenMean', values, mask, 'totalTokens') };
}

/**
 * The gradient of the loss on a minibatch, and the values that the loss logs. On a device, the gradient stays there,
 * and the metrics are filled in at the runtime's next `sync`.
 */
export async function gradientOf(
  runtime: Runtime,
  definition: LlmDefinition,
  hp: Hyperparameters,
  { lora, weights }: Adapter,
  examples: readonly Example[],
  maxTokens = hp.microBatchTokens as number,
): Promise<{ gradient: Float32Array; metrics: Record<string, number> }> {
  const { model } = runtime;
  const paired = definition.kind === 'llm-preference';
  const all = examples.flatMap(({ sequences }) => sequences);
  const groups = byGroup(examples.filter(({ skipped }) => !skipped)).map((group) =>
    group.flatMap(({ sequences }) => (paired ? [sequences] : sequences.map((sequence) => [sequence]))),
  );
  const fixed = fixedValues(definition.hyperparameters, hp);
  const gradient = runtime.device.allocate(weights.length);
  const metrics: Record<string, number> = { loss: 0 };

  for (const pack of packGroups<TrainingSequence>(groups, maxTokens, model.config.shortContext)) {
    await runtime.pause();
    const size = tracedSize(pack);
    const given = pack.sequences[0].columns;
    const columns = Object.keys(given).filter((name) => given[name] && name !== 'values');
    const build = (operands: Operands): Record<string, Tensor> => {
      const { loss, aux, grads } = valueAndGrads(
        (parameters) => {
          const batch = traceBatch(
            operands,
            size,
            tracePredictions(model, operands, size, { lora, parameters }),
            columns,
            paired,
          );
          const traced = tracedHyperparameters(definition.hyperparameters, fixed, operands);
          return scalarsOf(`${definition.name}: in its loss`, definition.loss({ batch, hp: traced }));
        },
        splitParameters(model, lora, operands.weights('adapter', [weights.length])),
      );
      const flat = tf.concat(grads.map((part) => tf.reshape(part, [-1])));
      operands.update('gradient', tf.add(operands.state('gradient', flat.shape), flat));
      return { loss, ...aux };
    };
    const key = JSON.stringify([identify(definition), size, lora, fixed, columns]);
    const { inputs, outputs, run } = runtime.bind(key, build, { adapter: weights, gradient });

    const rows = writePack(model, pack, (hp.temperature as number | undefined) ?? 1, inputs);
    for (const [row, sequence] of pack.sequences.entries()) {
      inputs.places.set(rows[row], row * size);
      inputs.mask.fill(1, row * size, row * size + sequence.completionPositions.length);
      for (const name of columns) inputs[`column/${name}`].set(sequence.columns[name] ?? [], row * size);
    }
    inputs.totalRows?.fill(paired ? examples.length : all.length);
    inputs.totalTokens?.fill(all.reduce((total, { completionPositions }) => total + completionPositions.length, 0));
    for (const [name, value] of Object.entries(hp)) inputs[`hp/${name}`]?.fill(value as number);
    run();
    runtime.onSync(() => {
      for (const [name, [value]] of Object.entries(outputs)) metrics[name] = (metrics[name] ?? 0) + value;
    });
  }
  return { gradient, metrics };
}
