import { GRPO, Random } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { Decoder } from '#src/llm/decoder.js';
import { chooseToken } from '#src/llm/sampling.js';
import { logSoftmax, plainLogProbs, stepsOf, tinyModel, trainedAgent } from '../support/llm.js';
import { TINY_END } from '../support/tiny-model.js';

const model = await tinyModel({ context: 1400 });
const gpt2 = await tinyModel({ family: 'gpt2', chatTemplate: false, context: 24 });
const PROMPTS = ['1', 'the cab', 'what is 12 + 30?', 'z'.repeat(300)];

describe('generation', () => {
  it.each([
    ['llama', model, PROMPTS],
    ['gpt2', gpt2, PROMPTS.slice(0, 2)],
  ])('with the cache gives the tokens and log-probabilities of a whole pass, for %s', async (_, base, prompts) => {
    const agent = trainedAgent(GRPO, base);
    for (const turn of await agent.complete(prompts, { maxNewTokens: 8 })) {
      const logits = (await agent.logits([...turn.prompt, ...turn.completion])).slice(turn.prompt.length - 1, -1);
      expect(turn.completion).toEqual(logits.map((row) => row.indexOf(Math.max(...row))));
    }
    for (const turn of await agent.complete(prompts, { maxNewTokens: 8, temperature: 0.6, topK: 5, seed: 1 }))
      expect(turn.logProbs).toBeAllClose(await plainLogProbs(agent, turn, 0.6), { absolute: 1e-5 });
  });

  it('gives a row the same bits alone, in a batch, and in a cache that is too small for the batch', async () => {
    const requests = Array.from({ length: 70 }, (_, i) => ({
      ...{ maxNewTokens: 30, minNewTokens: i % 30, temperature: 1, topK: 0, topP: 1, stop: [], seed: String(i) },
      prompt: model.tokenizer.encode(`${i % 9} `.repeat(i === 5 ? 400 : 1 + i)),
    }));
    const all = (decoder) => stepsOf(() => Promise.all(requests.map((request) => decoder.generate(request))));
    const [roomy, cramped] = [await all(new Decoder(model.runtime)), await all(new Decoder(model.runtime, 640))];
    expect(cramped.result).toEqual(roomy.result);
    expect(cramped.steps.length).toBeGreaterThan(2 * roomy.steps.length);
    for (const i of [0, 5, 69]) expect(await new Decoder(model.runtime).generate(requests[i])).toEqual(roomy.result[i]);
  });

  it("computes a group's prompt once, and nothing for a row that has finished", async () => {
    const options = { maxNewTokens: 200, temperature: 5, seed: 1 };
    const { result, steps } = await stepsOf(() =>
      trainedAgent(GRPO, model).complete(Array(8).fill('q'.repeat(50)), options),
    );
    expect(steps[0]).toBe(result[0].prompt.length);
    const open = (step) => result.filter(({ completion }) => completion.length > step).length;
    expect(steps.slice(3)).toEqual(steps.map((_, step) => open(step)).slice(3));
    expect(steps.at(-1)).toBeLessThan(8);
  });

  it('ends at the end token, a stop string, maxNewTokens or the context', async () => {
    const options = { temperature: 5, seed: 1, maxNewTokens: 1000 };
    const [ended] = await model.complete(['a'], options);
    expect([ended.finish, ended.completion.indexOf(TINY_END)]).toEqual(['end', ended.completion.length - 1]);
    const [long] = await model.complete(['a'], { ...options, minNewTokens: 400, maxNewTokens: 400 });
    expect([long.finish, long.completion.length]).toEqual(['length', 400]);
    const stop = long.text.slice(20, 23);
    const [stopped] = await model.complete(['a'], { ...options, minNewTokens: 400, stop: ['never!', stop] });
    expect(stopped).toMatchObject({ finish: 'stop', text: long.text.slice(0, 23) });
    const [full] = await gpt2.complete(['abc'], { minNewTokens: 50, template: false });
    expect([full.finish, full.prompt.length, full.completion.length]).toEqual(['context', 2, 22]);
  });

  it('keeps agents apart that generate at the same time', async () => {
    const sources = [model, trainedAgent(GRPO, model, {}, 1), trainedAgent(GRPO, model, {}, 2)];
    const ask = (source) => source.complete(PROMPTS.slice(0, 2), { maxNewTokens: 6 });
    const together = await Promise.all(sources.map(ask));
    for (const [i, source] of sources.entries()) expect(await ask(source)).toEqual(together[i]);
    expect(new Set(together.map(([{ logProbs }]) => logProbs[0])).size).toBe(3);
  });

  it.each([
    [['a', { temprature: 1 }], /Did you mean "temperature"/],
    [['a', { stop: '' }], /stop must/],
    [['a', { minNewTokens: 9, maxNewTokens: 3 }], /minNewTokens is 9, above maxNewTokens/],
    [[7], /expected a string, a list of \{ role, content \}/],
    [['c'.repeat(1400)], /prompt 0 has 1403 tokens/],
    [['', { template: false }], /prompt 0 has 0 tokens/],
  ])('refuses bad input, case %#', (args, message) => expect(model.generate(...args)).rejects.toThrow(message));
});

it.each([
  [{}, [0.1, 0.4, 0.0001, 0.2999, 0.2]],
  [{ topK: 2 }, [0, 0.4, 0, 0.2999, 0]],
  [{ topK: 9 }, [0.1, 0.4, 0.0001, 0.2999, 0.2]],
  [{ topP: 0.8 }, [0, 0.4, 0, 0.2999, 0.2]],
  [{ topP: 0 }, [0, 1, 0, 0, 0]],
  [{ topK: 3, topP: 0.75 }, [0, 0.4, 0, 0.2999, 0]],
  [{ topK: 2, banned: [1] }, [0, 0, 0, 0.2999, 0.2]],
])('sampling with %o draws in proportion to %o', (filters, weights) => {
  const probabilities = Float32Array.of(0.1, 0.4, 0.0001, 0.2999, 0.2);
  const random = new Random(1);
  const shares = weights.map(() => 0);
  for (let i = 0; i < 20_000; i++)
    shares[chooseToken(probabilities, { topK: 0, topP: 1, banned: [], ...filters }, random.uniform())] += 1 / 20_000;
  expect(shares).toBeAllClose(logSoftmax(weights.map(Math.log)).map(Math.exp), { absolute: 0.012 });
  expect(shares.filter((_, token) => weights[token] === 0).every((share) => share === 0)).toBe(true);
});
