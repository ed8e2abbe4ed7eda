import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createPopulation, loadModel, PreferenceGym, Random, ReasoningGym, SftGym } from 'finch-rl';
import { afterAll, vi } from 'vitest';
import { KeyValueCache } from '#src/llm/cache.js';
import { gradientOf } from '#src/llm/gradient.js';
import { LlmLearner } from '#src/llm/learner.js';
import { writeTinyModel } from './tiny-model.js';

/** A tiny model that lasts as long as the test file. Call it at the top level. */
export function tinyModel(options = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'finch-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return loadModel(writeTinyModel(folder, options));
}

/** An agent whose adapter, and value head if any, is far from its start. */
export function trainedAgent(algorithm, model, hp = {}, seed = 1) {
  const [agent] = createPopulation(algorithm, {
    model,
    size: 1,
    seed,
    hp,
    lora: { rank: 2, targetModules: 'all-linear' },
  });
  const random = new Random(seed);
  return withWeights(
    agent,
    agent.state.adapter.weights.map(() => 0.1 * random.normal()),
  );
}

export const withWeights = (agent, weights) =>
  agent.copy({ ...agent.state, adapter: { ...agent.state.adapter, weights } });

/** The loss and gradient of the examples that `agent` makes of a batch, at the weights of `at`. */
export async function lossOf(agent, batch, at = agent) {
  const { examples, metrics: prepared } = await agent.learner.examples(batch);
  const { gradient, metrics } = await gradientOf(
    agent.model.runtime,
    agent.algorithm.definition,
    agent.state.hp,
    at.learner.adapter,
    examples,
  );
  return { gradient, examples, ...prepared, ...metrics };
}

/** The batches that members learn from while `work` runs on this thread. */
export async function batchesOf(work) {
  const spy = vi.spyOn(LlmLearner.prototype, 'learn');
  try {
    await work();
    return spy.mock.calls.map(([batch]) => batch);
  } finally {
    spy.mockRestore();
  }
}

/** The tokens that go through the model while `work` runs, by step. */
export async function stepsOf(work) {
  const steps = [];
  const { compute } = KeyValueCache.prototype;
  const spy = vi.spyOn(KeyValueCache.prototype, 'compute').mockImplementation(function () {
    steps.push(this.tree.size - this.computed);
    compute.call(this);
  });
  try {
    return { result: await work(), steps };
  } finally {
    spy.mockRestore();
  }
}

export function logSoftmax(logits, temperature = 1) {
  const scaled = Array.from(logits, (logit) => logit / temperature);
  const normaliser = Math.log(scaled.reduce((total, logit) => total + Math.exp(logit), 0));
  return scaled.map((logit) => logit - normaliser);
}

/** The log-probabilities of a completion, worked out from the logits of the sequence alone. */
export async function plainLogProbs(source, { prompt, completion }, temperature = 1) {
  const logits = await source.logits([...prompt, ...completion]);
  return completion.map((token, i) => logSoftmax(logits[prompt.length + i - 1], temperature)[token]);
}

/** Each question is two digits, and its answer is a letter that the last one decides. Test rows start with 8 or 9. */
const ROWS = Array.from({ length: 30 }, (_, i) => ({ question: `${Math.floor(i / 3)}${i % 3}`, answer: 'xyz'[i % 3] }));
const split = (rows) => ({ trainDataset: rows.slice(0, 24), testDataset: rows.slice(24) });

export const startsRight = (completion, answer) => completion.startsWith(answer);

export const letterGym = (options = {}) =>
  new ReasoningGym({ ...split(ROWS), batchSize: 6, rewardFn: startsRight, ...options });

export const pairGym = (options = {}) =>
  new PreferenceGym({
    ...split(
      ROWS.map(({ question, answer }, i) => ({ prompt: question, chosen: answer, rejected: 'xyz'[(i + 1) % 3] })),
    ),
    ...options,
  });

export const responseGym = (options = {}) =>
  new SftGym({ ...split(ROWS.map(({ question, answer }) => ({ prompt: question, response: answer }))), ...options });

export const chatGym = () =>
  new SftGym({
    ...split(
      ROWS.map(({ question, answer }) => ({
        messages: [
          { role: 'user', content: question },
          { role: 'assistant', content: null, tool_calls: [{ function: { name: 'f', arguments: { question } } }] },
          { role: 'tool', content: answer },
          { role: 'assistant', content: answer },
        ],
      })),
    ),
    tools: [{ name: 'f' }],
    batchSize: 2,
  });

/** The turns that a supervised gym makes of one row: one for SFT, or the chosen and the rejected. */
export async function turnsOfRow(Gym, model, row, options = {}) {
  const gym = new Gym({ trainDataset: [row], testDataset: [row], ...options });
  const prepared = await gym.open({ model, seed: 1, evalRows: 1, maxReward: undefined, training: true });
  const { batch } = await prepared.session({ policy: { logProbs: async () => [] } }).batch(0);
  return batch.flatMap((item) => (item.chosen ? [item.chosen, item.rejected] : item));
}
