// OpenAI's protocol, with the real client.
import fc from 'fast-check';
import { SFT } from 'finch-rl';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { KeyValueCache } from '#src/llm/cache.js';
import { respond } from '#src/llm/openai/api.js';
import { ModelBackend } from '#src/llm/openai/model-backend.js';
import { guarded, listen } from '#src/node/llm/http-server.js';
import { tinyModel, trainedAgent } from '../support/llm.js';

const agent = trainedAgent(SFT, await tinyModel({ context: 4000 }));
const messages = [{ role: 'user', content: 'hi' }];
const ASK = { model: 'any', messages, max_tokens: 12 };
const backend = new ModelBackend(agent.modelWithAdapter(), { name: 'tiny', device: 'cpu' });

async function served({ apiKey = undefined, origins = [], model = backend } = {}) {
  const handler = guarded((request) => respond(request, model), apiKey, origins);
  const { server, baseURL } = await listen(handler, '127.0.0.1', 0);
  onTestFinished(() => server.close().closeAllConnections());
  const post = (body, headers = {}) => fetch(`${baseURL}/chat/completions`, { method: 'POST', body, headers });
  return { client: new OpenAI({ baseURL, apiKey: apiKey ?? 'none', maxRetries: 0 }), post, handler };
}

/** A client of a model that writes `text`, one character at a time. */
function clientSaying(text) {
  const sampler = async (_choice, _signal, onText) => {
    for (let length = 1; length < text.length; length++) onText?.(text.slice(0, length));
    return { text, finish: 'end', name: '', promptTokens: 1, completionTokens: 1 };
  };
  const model = { name: 'scripted', prepare: async () => sampler };
  return new OpenAI({ apiKey: 'none', fetch: (url, init) => respond(new Request(url, init), model) });
}

describe('generate', () => {
  it('streams the text that it would give whole, up to a stop string', async () => {
    const options = { temperature: 1, seed: 3, maxNewTokens: 30, minNewTokens: 30 };
    const stop = (await agent.generate('hi', options)).slice(10, 13);
    const pieces = [];
    for await (const piece of agent.stream('hi', { ...options, stop })) pieces.push(piece);
    expect(pieces.length).toBeGreaterThan(3);
    expect(pieces.join('')).toBe(await agent.generate('hi', { ...options, stop }));
  });

  it('ends for a signal, and leaves the other requests alone', async () => {
    const stop = new AbortController();
    const long = agent.generate('a', { minNewTokens: 3000, maxNewTokens: 3000, signal: stop.signal });
    const other = agent.generate('b', { minNewTokens: 9, maxNewTokens: 9 });
    setTimeout(() => stop.abort(new Error('enough')));
    await expect(long).rejects.toThrow('enough');
    expect(await other).toBe(await agent.generate('b', { minNewTokens: 9, maxNewTokens: 9 }));
  });
});

describe('the server', () => {
  it('answers as generate does for the same seed, whole and streamed, with usage', async () => {
    const { client } = await served();
    const [expected] = await agent.complete(['hi'], { temperature: 1, seed: 7, maxNewTokens: 12 });
    const request = { ...ASK, seed: 7, stream_options: { include_usage: true } };
    const streamed = client.chat.completions.stream(request).finalChatCompletion();
    for (const answer of [await client.chat.completions.create(request), await streamed])
      expect(answer).toMatchObject({
        choices: [{ message: { content: expected.text } }],
        usage: { prompt_tokens: expected.prompt.length, completion_tokens: expected.completion.length },
      });
    const stop = expected.text.slice(2, 4);
    const [stopped] = (await client.chat.completions.create({ ...request, stop })).choices;
    expect([stopped.message.content, stopped.finish_reason]).toEqual([expected.text.split(stop)[0], 'stop']);
    expect((await client.models.list()).data).toMatchObject([{ id: 'tiny' }]);
  });

  it('generates concurrent requests in one batch, and drops one whose client has left', async () => {
    const endless = { decode: (request, ...rest) => agent.model.decode({ ...request, minNewTokens: 3000 }, ...rest) };
    const model = new ModelBackend(Object.assign(Object.create(agent.model), endless), { name: 'a', device: 'cpu' });
    const { client } = await served({ model });
    const spy = vi.spyOn(KeyValueCache.prototype, 'sample');
    onTestFinished(() => spy.mockRestore());
    const rows = () => spy.mock.lastCall?.[2].length;
    const leaving = [true, false, true].map((stream) => {
      const left = new AbortController();
      client.chat.completions.create({ ...ASK, max_tokens: 3000, stream }, { signal: left.signal }).catch(() => {});
      return left;
    });
    for (const [i, left] of leaving.entries()) {
      await vi.waitFor(() => expect(rows()).toBe(3 - i), { interval: 1, timeout: 10_000 });
      left.abort();
    }
  });

  it('refuses a bad request with its cause, and goes on', async () => {
    const { client, post } = await served();
    const long = (length) => ({ messages: [{ role: 'user', content: 'x'.repeat(length) }] });
    for (const [body, status, cause] of [
      ['{', 400, /not valid JSON/],
      ['[]', 400, /must be a JSON object/],
      [{ messages: [] }, 400, /messages must not be empty/],
      [{ messages: [{ role: 'robot', content: '' }] }, 400, /role must be one of/],
      [{ ...ASK, frequency_penalty: 1 }, 400, /frequency_penalty is not supported/],
      [{ ...ASK, response_format: { type: 'json_object' } }, 400, /response_format is not supported/],
      [{ ...ASK, tool_choice: 'required' }, 400, /tool_choice is not supported/],
      [{ ...ASK, temprature: 1 }, 400, /unknown key "temprature"/],
      [{ ...ASK, max_tokens: 1e9 }, 400, /context is 4000 tokens/],
      [long(3e6), 400, /context is 4000 tokens/],
      [long(5e6), 413, /larger than 4 MiB/],
    ]) {
      const response = await post(typeof body === 'string' ? body : JSON.stringify(body));
      expect([response.status, (await response.json()).error.message]).toEqual([status, expect.stringMatching(cause)]);
    }
    const neutral = { frequency_penalty: 0, user: 'me', stop: null, temperature: 1e-300, n: 2 };
    const { choices } = await client.chat.completions.create({ ...ASK, ...neutral });
    const greedy = await agent.generate('hi', { maxNewTokens: 12 });
    expect(choices.map(({ message }) => message.content)).toEqual([greedy, greedy]);
  });

  it('lets in only the key, the origins and the host names that it was given', async () => {
    const body = JSON.stringify(ASK);
    const open = await served({ origins: ['http://localhost:5173'] });
    expect((await open.post(body, { origin: 'http://localhost:1' })).status).toBe(403);
    const allowed = await open.post(body, { origin: 'http://localhost:5173' });
    expect([allowed.status, allowed.headers.get('access-control-allow-origin')]).toEqual([
      200,
      'http://localhost:5173',
    ]);
    expect((await open.handler(new Request('http://rebound.example/v1/models'))).status).toBe(403);
    const locked = await served({ apiKey: 'secret' });
    expect((await locked.post(body, { authorization: 'Bearer other' })).status).toBe(401);
    expect((await locked.client.chat.completions.create(ASK)).choices).toHaveLength(1);
  });
});

describe('tool calls', () => {
  const parameters = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'] };
  const toolsOf = (strict = false) => [{ type: 'function', function: { name: 'f', parameters, strict } }];
  const call = (a) => `{"name": "f", "arguments": {"a": ${a}}}`;
  const tagged = (a) => `<tool_call>\n${call(a)}\n</tool_call>`;
  const choiceOf = async (text, more = {}) =>
    (await clientSaying(text).chat.completions.create({ ...ASK, tools: toolsOf(), ...more })).choices[0];

  it.each([
    [`<think>\nSo.\n</think>\n\nWell.\n${tagged(1)}\n${tagged(2)}`, 'Well.', [1, 2]],
    ['{"name": "f", "parameters": {"a": 1}}', null, [1]],
    [` [${call(1)}, ${call(2)}]`, null, [1, 2]],
  ])('are read from %j', async (text, content, values) => {
    expect(await choiceOf(text)).toMatchObject({
      finish_reason: 'tool_calls',
      message: { content, tool_calls: values.map((a) => ({ function: { name: 'f', arguments: `{"a":${a}}` } })) },
    });
  });

  it.each([
    ['<tool_call>{"name": "f", "arg', {}],
    ['{"name": "Ann", "age": 3}', {}],
    [tagged('"one"'), { tools: toolsOf(true) }],
    [tagged(1), { tool_choice: 'none' }],
  ])('that the client could not run stay text: %j', async (text, more) => {
    expect(await choiceOf(text, more)).toMatchObject({ finish_reason: 'stop', message: { content: text } });
  });

  it('a stream adds up to the whole answer, whatever the model writes', async () => {
    const parts = ['<think>', '</think>', '<tool_call>', '<', tagged(1), call(2), ' ', '\n', 'word', 'ST', 'OP', '{'];
    const texts = fc.array(fc.constantFrom(...parts), { maxLength: 6 }).map((chosen) => chosen.join(''));
    const property = fc.asyncProperty(texts, async (text) => {
      const request = { ...ASK, tools: toolsOf(), stop: 'STOP', stream: true };
      const sum = { content: '', reasoning_content: '', tool_calls: [] };
      for await (const { choices } of await clientSaying(text).chat.completions.create(request)) {
        const { content = '', reasoning_content = '', tool_calls = [] } = choices[0].delta;
        sum.content += content;
        sum.reasoning_content += reasoning_content;
        sum.tool_calls.push(...tool_calls);
      }
      const { content, reasoning_content = '', tool_calls = [] } = (await choiceOf(text, { stop: 'STOP' })).message;
      expect(sum).toMatchObject({ content: content ?? '', reasoning_content, tool_calls });
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});
