import { loadModel } from 'finch-rl';
import { expect, it } from 'vitest';
import { eagerProgram } from '#src/engine/eager.js';
import { compile, tf, valueAndGrads } from '#src/engine/index.js';
import { loraOffsets } from '#src/llm/lora.js';
import { splitAdapter, Transformer, tracedAdapterOf, writeTokens } from '#src/llm/transformer.js';
import { ROOT, TokenTree } from '#src/llm/tree.js';
import { values } from '../engine/oracle.js';
import { scratch } from '../support/helpers.js';
import { writeTinyModel } from '../support/tiny-model.js';

const SIZE = 16;

it.each(['gemma3_text', 'phi3', 'smollm3'])('%s gives the same states and gradients eagerly', async (family) => {
  const { model } = (await loadModel(writeTinyModel(scratch(), { family }))).runtime;
  const lora = { rank: 2, alpha: 2, modules: Object.keys(model.matrices).filter((name) => name.includes('.0.')) };
  const adapter = values(loraOffsets(model, lora).size, 1, -0.1, 0.1);
  const build = (operands) => {
    const { aux, grads } = valueAndGrads(
      (factors) => {
        const hidden = new Transformer(model, operands, tracedAdapterOf(lora, factors), SIZE).forward();
        return { loss: tf.sum(tf.sin(hidden)), aux: { hidden } };
      },
      splitAdapter(model, lora, operands.weights('adapter', [adapter.length])),
    );
    return { ...aux, gradient: tf.concat(grads.map((part) => tf.reshape(part, [-1]))) };
  };
  // Two branches after a shared prefix, each longer than the window.
  const tree = new TokenTree();
  for (let i = 0, node = ROOT; i < SIZE; i++) node = tree.add(i === 10 ? 3 : node, 6 + i);
  const inputs = { embedded: new Float32Array(SIZE * 32), parents: new Int32Array(SIZE), count: new Int32Array(1) };
  for (const [i, { frequencies }] of model.config.rotaries.entries())
    for (const name of ['cos', 'sin']) inputs[`${name}/${i}`] = new Float32Array(SIZE * frequencies.length);
  writeTokens(model, tree, 0, inputs);
  const matrices = Object.fromEntries(Object.entries(model.matrices).map(([name, { data }]) => [name, data]));
  const [compiled, eager] = [compile(build), eagerProgram(build)].map((program) => {
    const binding = program.bind({ ...inputs, ...matrices, ...model.vectors, adapter });
    binding.run();
    return binding.outputs;
  });
  for (const name of ['hidden', 'gradient'])
    expect(compiled[name], name).toBeAllClose(eager[name], { absolute: 1e-4, relative: 1e-4 });
});
