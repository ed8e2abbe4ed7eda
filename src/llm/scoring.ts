// The log-probabilities and values of given tokens: as a trace that learning differentiates, and as a pass without
// gradients.
import { type Operands, type Tensor, tf, tokenLogProbs } from '../engine/index.js';
import type { Adapter } from './lora.js';
import { type Lora, loraOffsets } from './lora.js';
import type { ModelData } from './model/data.js';
import { MAX_PACK_SEQUENCES, type Pack, packGroups, type Sequence } from './packing.js';
import { bucket, type Pass, type Runtime } from './runtime.js';
import { splitAdapter, Transformer, tracedAdapterOf, writeTokens } from './transformer.js';

const MIN_TRACED_TOKENS = 32;

/** The number of tokens that a pack's program is traced for. */
export function tracedSize({ tree }: Pack): number {
  return bucket(Math.max(MIN_TRACED_TOKENS, tree.size));
}

/** The parameters in an adapter's flat weights: its factors, then the weights and bias of a value head if it has one. */
export function splitParameters(model: ModelData, lora: Lora, flat: Tensor): Tensor[] {
  const { size } = loraOffsets(model, lora);
  const { width } = model.config;
  const head =
    flat.size > size ? [tf.reshape(tf.slice(flat, size, width), [width, 1]), tf.slice(flat, size + width, 1)] : [];
  return [...splitAdapter(model, lora, flat), ...head];
}

/**
 * Traces the log-probability of each token that a pack predicts, and its value if there is a value head. Without
 * `adapter`, they are the base model's.
 */
export function tracePredictions(
  model: ModelData,
  operands: Operands,
  size: number,
  adapter: { lora: Lora; parameters: Tensor[] } | undefined,
): { logProbs: Tensor; values?: Tensor } {
  // The token of each node is predicted at most once, and so is each sequence's last token, which has no node.
  const maxPredictions = size + MAX_PACK_SEQUENCES;
  const states = new Transformer(
    model,
    operands,
    adapter && tracedAdapterOf(adapter.lora, adapter.parameters),
    size,
  ).forward();
  const hidden = tf.gather(states, operands.input('nodes', [maxPredictions], 'int32'));
  const logProbs = tokenLogProbs(
    hidden,
    operands.matrix('lm_head', model.matrices.lm_head),
    operands.input('targets', [maxPredictions], 'int32'),
    operands.input('temperature', []),
    operands.input('predictions', [], 'int32'),
  );
  const [weights, bias] = adapter?.parameters.slice(2 * adapter.lora.modules.length) ?? [];
  return weights
    ? { logProbs, values: tf.reshape(tf.add(tf.matMul(hidden, weights), bias), [maxPredictions]) }
    : { logProbs };
}

/** Writes the inputs of `tracePredictions`. Returns, for each sequence, where its tokens are among the predictions. */
export function writePack(model: ModelData, pack: Pack, temperature: number, inputs: Pass['inputs']): number[][] {
  const { nodes, targets, rows } = pack.predictions();
  writeTokens(model, pack.tree, 0, inputs);
  inputs.nodes.fill(0).set(nodes);
  inputs.targets.fill(0).set(targets);
  inputs.predictions[0] = nodes.length;
  inputs.temperature[0] = temperature;
  return rows;
}

export interface TokenScores {
  logProbs: number[];
  values: number[] | undefined;
}

/** The scores of each sequence's completion tokens. A sequence's scores do not depend on the other sequences. */
export async function scoreTokens(
  runtime: Runtime,
  adapter: Adapter | undefined,
  groups: readonly (readonly Sequence[])[],
  { temperature, maxTokens }: { temperature: number; maxTokens: number },
): Promise<TokenScores[]> {
  const { model } = runtime;
  const scores: TokenScores[] = [];
  for (const pack of packGroups(
    groups.map((group) => group.map((sequence) => [sequence])),
    maxTokens,
    model.config.shortContext,
  )) {
    await runtime.pause();
    const size = tracedSize(pack);
    const { inputs, outputs, run } = runtime.bind(
      JSON.stringify(['score', size, adapter?.lora, adapter?.weights.length]),
      (operands) => {
        if (!adapter) return tracePredictions(model, operands, size, undefined);
        const parameters = splitParameters(model, adapter.lora, operands.weights('adapter', [adapter.weights.length]));
        return tracePredictions(model, operands, size, { lora: adapter.lora, parameters });
      },
      adapter && { adapter: adapter.weights },
    );
    const rows = writePack(model, pack, temperature, inputs);
    run();
    runtime.onSync(() => {
      for (const row of rows) {
        scores.push({
          logProbs: row.map((i) => outputs.logProbs[i]),
          values: outputs.values && row.map((i) => outputs.values[i]),
        });
      }
    });
  }
  await runtime.sync();
  return scores;
}
