// Agents that are written against OpenAI's protocol train through `model.fetch` and `model.baseURL`.
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { AgentTrainer } from 'finch-rl';
import OpenAI from 'openai';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { LlmLearner } from '#src/llm/learner.js';
import { bitsOf, captureWarnings, scratch } from '../support/helpers.js';
import { batchesOf, tinyModel } from '../support/llm.js';
import { TINY_END, TINY_TOKENS, writeTinyModel } from '../support/tiny-model.js';

const { name, tokenizer } = await tinyModel({ context: 1000 });
const rows = [{ question: 'a' }, { question: 'b' }];
const BASE = {
  ...{ 'model.name': name, seed: 1, workers: 0, 'tracking.verbose': false, 'population.size': 1 },
  ...{ 'training.maxSteps': 1, 'data.trainBatchSize': 1, 'algorithm.groupSize': 2, 'algorithm.maxNewTokens': 3 },
  'evolution.enabled': false,
};
const trainerOf = (run, config = {}) =>
  new AgentTrainer({
    workflowClass: () => ({ run }),
    trainDataset: rows,
    valDataset: rows,
    config: { ...BASE, ...config },
  });
const viaUrl = ({ baseURL, apiKey }) => new OpenAI({ baseURL, apiKey });
const viaFetch = ({ fetch }) => new OpenAI({ fetch, apiKey: 'none' });

async function metricsOf(trainer, options = {}) {
  const onGeneration = vi.fn();
  await trainer.train({ onGeneration, ...options });
  return onGeneration.mock.lastCall[0].members[0].metrics;
}

/** Makes the model call a tool twice, in its own spacing, and then answer. */
function scriptCalls() {
  const answers = ['{"name":"add","arguments":{"a":1}}', '{ "name":"add", "parameters":{"a":2}}', 'done'];
  const spy = vi.spyOn(LlmLearner.prototype, 'generate').mockImplementation(async ({ prompt }) => {
    const turn = prompt.filter((id) => TINY_TOKENS[id] === '<assistant>').length - 1;
    const completion = [...tokenizer.encode(answers[turn]), TINY_END];
    return { completion, logProbs: completion.map(() => -1), finish: 'end' };
  });
  onTestFinished(() => spy.mockRestore());
}

const withRunTools = (client, stream) =>
  client.chat.completions
    .runTools({
      model: 'gpt-4o',
      stream,
      messages: [{ role: 'user', content: 'go' }],
      tools: [
        { type: 'function', function: { name: 'add', parameters: {}, parse: JSON.parse, function: ({ a }) => a + 5 } },
      ],
    })
    .finalContent();
const sdkSettings = (model) => ({
  model,
  prompt: 'go',
  stopWhen: stepCountIs(5),
  tools: { add: tool({ inputSchema: z.object({ a: z.number() }), execute: ({ a }) => a + 5 }) },
});

it.each([
  ['the openai package, by fetch', (model) => withRunTools(viaFetch(model), false)],
  ['the openai package, streamed by URL', (model) => withRunTools(viaUrl(model), true)],
  [
    'the AI SDK, by fetch',
    async ({ fetch }) => (await generateText(sdkSettings(createOpenAI({ fetch, apiKey: 'none' }).chat('gpt-4o')))).text,
  ],
  [
    'the AI SDK, streamed by URL',
    ({ baseURL, apiKey }) => streamText(sdkSettings(createOpenAICompatible({ name: 'a', baseURL, apiKey })('b'))).text,
  ],
])('a tool loop of %s is one segment of the sampled ids', async (_, agent) => {
  scriptCalls();
  let metrics: object;
  const [batch] = await batchesOf(async () => {
    metrics = await metricsOf(trainerOf(async (_task, _uid, model) => (await agent(model)) === 'done'));
  });
  expect(metrics).toMatchObject({ segments: 1, turns: 3, trainReturn: 1, failed: 0 });
  expect(batch[0].turns.map(({ reward }) => reward)).toEqual([0, 0, 1]);
  expect(tokenizer.decode(batch[0].turns[2].prompt, { skipSpecialTokens: false })).toMatch(
    /<assistant>{"name":"add","arguments":{"a":1}}<end><user>.*>6<.*<assistant>{ "name":"add", "parameters":{"a":2}}<end><user>.*>7<.*<end><assistant>$/,
  );
});

async function talk(client, opening, turns = 2) {
  const messages = [{ role: 'user', content: opening }];
  for (let turn = 0; turn < turns; turn++)
    messages.push((await client.chat.completions.create({ model: 'a', messages })).choices[0].message, messages[0]);
  return messages.at(-2).content.charCodeAt(0) || 0;
}

it('parallel conversations give the same bits by fetch and by URL, in any order, on any workers', async () => {
  const train = (clientOf, order, workers) =>
    trainerOf(
      async ({ question }, _, model) => {
        const scores = await Promise.all(order.map((word) => talk(clientOf(model), word + question)));
        return { reward: scores[0] + scores[1] };
      },
      { workers, 'population.size': 2, 'training.maxSteps': 2, 'algorithm.lr': 0.01 },
    ).train();
  const inline = await train(viaFetch, ['x', 'y'], 0);
  expect(inline.population[0].state.adapter.weights).not.toEqual(inline.population[1].state.adapter.weights);
  expect(bitsOf(await train(viaUrl, ['y', 'x'], 2))).toEqual(bitsOf(inline));
});

it("an agent that a limit stops keeps its steps, and its rollout's key stops working", async () => {
  const clients = [];
  const statuses = [];
  const run = async (_task, _uid, model) => {
    const stale = clients.at(-1) && new OpenAI({ baseURL: model.baseURL, apiKey: clients.at(-1).apiKey });
    await stale?.models.list().catch(({ status }) => statuses.push(status));
    clients.push(viaUrl(model));
    return talk(clients.at(-1), 'a', 9);
  };
  const metrics = await metricsOf(trainerOf(run, { 'rollout.maxTurns': 2, 'rollout.concurrency': 1 }));
  expect(metrics).toMatchObject({ turns: 2, 'ended.maxTurns': 1, failed: 0, trainReturn: 0 });
  expect(statuses).toEqual([401, 401, 401]);
});

it('a reward with no call of the model is an error', async () => {
  captureWarnings();
  await expect(trainerOf(() => 1).train()).rejects.toThrow(/never called the model/);
});

const LIKE_QWEN3 =
  '{{ strftime_now("%Y") }}{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}' +
  '{% if add_generation_prompt %}<assistant>{% if not thinking %}<think></think>{% endif %}{% endif %}';

it("turns stay one segment where only the latest gets empty reasoning, and a resumed run keeps the template's date", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(2031, 1, 1) });
  onTestFinished(() => void vi.useRealTimers());
  const runDir = scratch();
  const config = { 'model.name': writeTinyModel(scratch(), { chatTemplate: LIKE_QWEN3, context: 200 }), runDir };
  const run = (_task, _uid, model) => talk(viaFetch(model), 'a', 3);
  expect(await metricsOf(trainerOf(run, config))).toMatchObject({ turns: 3, segments: 1 });
  vi.setSystemTime(new Date(2032, 1, 1));
  const [batch] = await batchesOf(() =>
    trainerOf(run, { ...config, 'checkpoint.resume': runDir, 'training.maxSteps': 2 }).train(),
  );
  expect(tokenizer.decode(batch[0].turns[0].prompt)).toMatch(/^2031/);
});
