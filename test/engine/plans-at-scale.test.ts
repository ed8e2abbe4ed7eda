import { describe, expect, it } from 'vitest';
import { sum } from '#src/core/statistics.js';
import { traceSchedule } from '#src/engine/compile.js';
import { keptBytesOn, planOnCuda } from '#src/engine/cuda/plan.js';
import { hostTarget, planOnHost } from '#src/engine/host-target.js';
import { compile, recomputable, tf, valueAndGrads } from '#src/engine/index.js';
import { layOut } from '#src/engine/layout.js';
import { decodeLimits, microBatchTokens } from '#src/llm/limits.js';
import { loraOffsets, resolveLora } from '#src/llm/lora.js';
import { parseModelSpec } from '#src/llm/model/config.js';
import { expectedTensors } from '#src/llm/model/tensors.js';
import { bucket } from '#src/llm/runtime.js';
import { splitParameters, tracePredictions } from '#src/llm/scoring.js';
import 'finch-rl';
import { values } from './oracle.js';

const GB = 1e9;
const PLAIN = { isExact: false, isIsolated: false };

/** A model that has shapes and no weights, which is all that planning needs. */
function shapesOf(
  model_type,
  [hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, num_key_value_heads, vocab_size],
) {
  const sizes = {
    hidden_size,
    intermediate_size,
    num_hidden_layers,
    num_attention_heads,
    num_key_value_heads,
    vocab_size,
  };
  const config = parseModelSpec({ model_type, ...sizes, max_position_embeddings: 32_768 });
  const model = { config, matrices: {}, vectors: {} };
  for (const [name, { shape, optional }] of expectedTensors(config)) {
    const [rows, columns] = shape;
    if (columns)
      model.matrices[name.replace('.weight', '')] = {
        rows,
        columns,
        precision: 'bfloat16',
        data: { byteLength: 2 * rows * columns },
      };
    else if (!optional) model.vectors[name] = new Float32Array(rows);
  }
  return model;
}

const QWEN_7B = shapesOf('qwen2', [3584, 18_944, 28, 28, 4, 152_064]);
const SMOL_360M = shapesOf('llama', [960, 2560, 32, 15, 5, 49_152]);

/** The gradient pass of a LoRA of rank 16 on every projection. */
function loraStep(model, tokens) {
  const lora = resolveLora('test', model, { rank: 16, targetModules: 'all-linear' });
  return (operands) => {
    const { loss, grads } = valueAndGrads(
      (parameters) => ({
        loss: tf.sum(tracePredictions(model, operands, bucket(tokens), { lora, parameters }).logProbs),
      }),
      splitParameters(model, lora, operands.weights('adapter', [loraOffsets(model, lora).size])),
    );
    const flat = tf.concat(grads.map((part) => tf.reshape(part, [-1])));
    operands.update('gradient', tf.add(operands.state('gradient', flat.shape), flat));
    return { loss };
  };
}

describe('planned memory', () => {
  it.each([
    [85, 40],
    [25.7, 25.7],
  ])('of a Qwen2.5-7B step at 4,096 tokens, on a card of %d GB, is under %d GB with its weights', (card, limit) => {
    const { schedule } = traceSchedule(loraStep(QWEN_7B, 4096), keptBytesOn(card * GB));
    const { slots, constants, scratch } = planOnCuda(schedule, PLAIN);
    const bytes = sum(slots.map((slot) => slot.bytes)) + sum(scratch) + constants.byteLength;
    expect(bytes).toBeGreaterThan(15 * GB);
    expect(bytes).toBeLessThan(limit * GB);
  });

  it('grows slowly with a sequence on the CPU', () => {
    const [short, long, longer] = [2040, 2060, 8192].map((tokens) => {
      const { steps, slots, replaced } = traceSchedule(loraStep(SMOL_360M, tokens), hostTarget.keptBytes).schedule;
      return 4 * layOut(steps, new Set(slots.map(({ buffer }) => buffer)), replaced).layout.size;
    });
    expect(long).toBeLessThan(Math.min(0.85 * GB, 1.15 * short));
    expect(longer).toBeLessThan(2 * GB);
  });

  it('may pass 8 GiB on the CPU', () => {
    const { schedule } = traceSchedule(loraStep(QWEN_7B, 2048), Infinity);
    expect(
      layOut(schedule.steps, new Set(schedule.slots.map(({ buffer }) => buffer)), schedule.replaced).layout.size,
    ).toBeGreaterThan(2 ** 31);
    expect(planOnHost(schedule)).toBeTypeOf('function');
  });
});

describe('a stack of layers', () => {
  const build = (operands) => {
    const { loss, grads } = valueAndGrads(
      ([x, w]) => {
        const layer = (y) => tf.add(y, tf.sin(tf.matMul(tf.concat([tf.tanh(y), tf.exp(tf.neg(tf.abs(y)))], 1), w)));
        return { loss: tf.sum(Array.from({ length: 6 }).reduce((y) => recomputable(() => layer(y)), x)) };
      },
      [operands.input('x', [5, 8]), operands.input('w', [16, 8])],
    );
    return { loss, dx: grads[0], dw: grads[1] };
  };
  const outputsOn = (target) => {
    const binding = compile(build, target).bind({ x: values(40, 1), w: values(128, 2) });
    binding.run();
    return binding.outputs;
  };

  it('gives the same bits whether none, some or all of them are computed again', () => {
    const limits = [Infinity, 4000, 0];
    const steps = limits.map((keptBytes) => traceSchedule(build, keptBytes).schedule.steps.length);
    expect(steps[0] < steps[1] && steps[1] < steps[2], `${steps}`).toBe(true);
    for (const keptBytes of limits) expect(outputsOn({ ...hostTarget, keptBytes })).toEqual(outputsOn(hostTarget));
  });

  it.each([128, 208, 400])('gives the same bits with the arena in banks of %i elements', (bank) => {
    expect(outputsOn({ ...hostTarget, plan: (schedule) => planOnHost(schedule, bank) })).toEqual(outputsOn(hostTarget));
  });
});

it('a chain of element-wise steps is one launch on CUDA, unless something else reads a link', () => {
  const launchesOf = (results) => {
    const build = (operands) => {
      const shifted = tf.add(operands.input('x', [20, 20]), operands.input('bias', [20]));
      return results(shifted, tf.mul(tf.sigmoid(tf.square(shifted)), 3));
    };
    return planOnCuda(traceSchedule(build, 0).schedule, PLAIN).launches.map(({ command }) => command.params[1]);
  };
  expect(launchesOf((_, y) => ({ y }))).toEqual([4]);
  expect(launchesOf((shifted, y) => ({ shifted, y }))).toEqual([1, 3]);
});

it("batches and the cache follow a card's memory, unless the user chose a size", () => {
  const state = (microBatchTokens, chosen = []) => ({ hp: { microBatchTokens }, chosen: { hp: chosen } });
  const [small, large] = [24 * GB, 85 * GB].map((card) => ({
    ...decodeLimits(QWEN_7B, card),
    tokens: microBatchTokens(QWEN_7B, state(384), card),
  }));
  for (const name of ['stepTokens', 'cacheTokens', 'tokens']) expect(large[name], name).toBeGreaterThan(small[name]);
  expect(decodeLimits(QWEN_7B, undefined)).toEqual({ rows: 64, stepTokens: 256, cacheTokens: 2048 });
  for (const [member, card] of [
    [state(384), undefined],
    [state(384, ['microBatchTokens']), 85 * GB],
  ])
    expect(microBatchTokens(QWEN_7B, member, card)).toBe(384);
});
