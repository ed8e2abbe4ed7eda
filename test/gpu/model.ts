// Writes what reference.py compares with transformers and PEFT: an adapter, and on CUDA its logits and its gradient.
// Usage: model.ts MODEL OUT
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createPopulation, loadModel, Random, SFT } from 'finch-rl';
import { KeyValueCache } from '#src/llm/cache.js';

const [folder, out] = process.argv.slice(2);
const [PROMPT, LENGTH, DECODED] = [20, 150, 3];
const model = await loadModel(folder);
const lora = { rank: 16, targetModules: 'all-linear' };
const [fresh] = createPopulation(SFT, { model, size: 1, seed: 1, lora, hp: { maxGradNorm: Infinity } });
const random = new Random(1);
const withWeights = (weights) => fresh.copy({ ...fresh.state, adapter: { ...fresh.state.adapter, weights } });
const noise = new Float32Array(10_007).map(() => 0.01 * random.normal());
const agent = withWeights(fresh.state.adapter.weights.map((weight, i) => weight + noise[i % noise.length]));
const tokens = Array.from({ length: LENGTH }, () => random.integer(model.runtime.model.config.vocabulary));
mkdirSync(out, { recursive: true });
await agent.save(join(out, 'adapter'));
writeFileSync(join(out, 'tokens.json'), JSON.stringify({ tokens, prompt: PROMPT }));

// The last few tokens go through one at a time, as in decoding.
const logits = await model.runtime.on('cuda', async (runtime) => {
  const cache = new KeyValueCache(runtime);
  cache.reset({ lora: agent.state.lora, weights: agent.state.adapter.weights });
  const rows = [];
  for (const [node, token] of tokens.entries()) {
    cache.tree.add(node - 1, token);
    if (node < LENGTH - DECODED - 1) continue;
    cache.compute();
    rows.push(Buffer.from((await cache.logits([node]))[0].slice().buffer));
  }
  return Buffer.concat(rows);
});
writeFileSync(join(out, 'logits.bin'), logits);

await agent.learn([{ prompt: tokens.slice(0, PROMPT), completion: tokens.slice(PROMPT) }], { device: 'cuda' });
// After one step, Adam's first moment is a tenth of the gradient.
await withWeights(agent.state.adapter.m.map((moment) => 10 * moment)).save(join(out, 'gradient'));
