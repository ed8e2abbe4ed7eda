import { createPopulation, evaluateLlm, finetuneLlmSft, PreferenceGym, SFT, SftGym } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { runOf, trained } from '../cli/support.js';
import { serveDataset } from '../support/dataset-hub.js';
import { bitsOf, captureWarnings } from '../support/helpers.js';
import { batchesOf, chatGym, lossOf, plainLogProbs, tinyModel, trainedAgent, turnsOfRow } from '../support/llm.js';

const model = await tinyModel({ context: 1024 });
const bare = await tinyModel({ chatTemplate: false });
const choosy = await tinyModel({
  chatTemplate:
    "{{ mood }}{% for m in messages %}{% if m.role != 'judge' %}<{{ m.role }}>{% if m.tool_calls %}{{ m.tool_calls[0].function.name }}{% else %}{{ m.content }}{% endif %}<end>{% endif %}{% endfor %}" +
    '{% if add_generation_prompt %}<assistant>{% endif %}',
});

const [user, assistant] = ['user', 'assistant'].map((role) => (content, more) => ({ role, content, ...more }));
const call = (name, values = {}) => ({ type: 'function', function: { name, arguments: values } });
const CHAT = [user('1'), assistant('x'), user('2'), assistant('y')];

/** A row's sequences as text, with brackets around what carries loss. */
async function shown(row, options = {}, on = model) {
  const turns = await turnsOfRow('chosen' in row ? PreferenceGym : SftGym, on, row, options);
  const text = (ids) => on.tokenizer.decode(ids, { skipSpecialTokens: false });
  const marked = ({ completion, lossMask }) =>
    completion.map((id, i) => (lossMask?.[i] === 0 ? text([id]) : `[${text([id])}]`));
  return turns.map((turn) => text(turn.prompt) + marked(turn).join('').replaceAll('][', '')).join(' | ');
}

const BOTH = '<user>1<end><assistant>[x<end>]<user>2<end><assistant>[y<end>]';
const PAIR = '<user>1<end><assistant>[x<end>] | <user>1<end><assistant>[y<end>]';
const [chosen, rejected] = ['x', 'y'].map((text) => [user('1'), assistant(text)]);

describe('a row becomes tokens', () => {
  it.each([
    [{ messages: CHAT }, BOTH],
    [{ Messages: JSON.stringify(CHAT), prompt: '1', text: '', tools: '' }, BOTH],
    [{ prompt: '1', response: CHAT }, BOTH],
    [{ prompt: '1', response: CHAT.slice(1) }, BOTH],
    [{ prompt: JSON.stringify(CHAT.slice(0, 1)), completion: JSON.stringify(CHAT.slice(1)) }, BOTH],
    [{ messages: CHAT.with(1, assistant('x', { weight: 0 })) }, BOTH.replace('[x<end>]', 'x<end>')],
    [{ messages: CHAT.slice(1) }, BOTH.replace('<user>1<end>', '')],
    [{ prompt: '1', response: assistant([{ type: 'text', text: 'x' }]) }, '<user>1<end><assistant>[x<end>]'],
    [{ text: '123' }, '1[23<end>]'],
    [{ prompt: '12', completion: '3<end>' }, '12[3<end>]'],
    [{ chosen, rejected }, PAIR],
    [{ prompt: '1', chosen, rejected }, PAIR],
    [{ prompt: '', chosen: JSON.stringify(chosen), rejected: JSON.stringify(rejected) }, PAIR],
    [{ prompt: '1', chosen: 'x', rejected: 'y' }, PAIR],
    [{ chosen: '1 x', rejected: '1 y' }, '1[ x<end>] | 1[ y<end>]'],
  ])('%j', async (row, expected) => expect(await shown(row)).toBe(expected));

  it('with the calls of a response', async () => {
    const response = [assistant('', { tool_calls: [call('sum', '{"a":1,"b":null}')] })];
    expect(await shown({ prompt: '1', response })).toMatch(/<assistant>\[.*"sum".*"a": ?1, ?"b": ?null.*<end>\]$/s);
  });

  it('with a response that spells messages as its text', async () =>
    expect(await shown({ prompt: '1', response: JSON.stringify([assistant('x')]) })).toContain('"role":"assistant"'));

  it('with an end token after each turn where there is no template', async () =>
    expect(await shown({ messages: CHAT }, {}, bare)).toBe('1\n[x<end>]\n\n2\n[y<end>]'));

  it("with the row's tools and variables before the gym's", async () => {
    const options = { tools: [{ name: 'ours' }], templateVariables: { mood: 'calm' } };
    const own = { tools: '[{"name":"theirs"}]', chat_template_kwargs: { mood: 'glad' } };
    for (const row of [{ messages: CHAT }, { prompt: '1', response: 'x' }]) {
      expect(await shown(row, options, choosy)).toMatch(/^calm.*ours/s);
      expect(await shown({ ...row, ...own }, options, choosy)).toMatch(/^glad(?!.*ours).*theirs/s);
    }
  });

  it('with a conversationTemplate in place of the prompt inside the answers', async () => {
    const conversationTemplate = [user('{prompt}?'), assistant('so ')];
    expect(await shown({ prompt: '1', chosen, rejected }, { conversationTemplate })).toBe(
      PAIR.replaceAll('1', '1?').replaceAll('[', 'so ['),
    );
  });
});

it.each([
  [{ messages: [user([{ type: 'image_url', image_url: {} }]), assistant('x')] }, 'reads only text'],
  [{ messages: [{ role: 'user', text: '1' }, assistant('x')] }, 'has no content'],
  [{ messages: [user('1'), assistant('', { tool_calls: [call('f', '{')] })] }, 'arguments must be an object'],
  [{ messages: '[{"role": "user"' }, 'must be a list'],
  [{ messages: [user('1'), { role: 'judge', content: '1' }, assistant('x')] }, 'text of message 2 \\(judge\\)'],
  [{ messages: [user('1'), assistant('look', { tool_calls: [call('f')] })] }, 'leaves out the text'],
  [{ messages: [user('1'), assistant('', { tool_calls: [call('f'), call('f')] })] }, 'leaves out the tool calls'],
  [{ messages: [user('1'), assistant('x', { thinking: 'hm' })] }, 'leaves out the thinking'],
  [{ messages: CHAT, tools: 'hammer' }, 'tools'],
  [{ prompt: '3', response: CHAT }, "differs from the row's prompt"],
  [{ text: '12', tools: [{ name: 'f' }] }, 'plain text'],
  [{ prompt: '1', text: '12' }, 'no column "response"'],
])('a row that would lose content is refused with its number: %j', async (row, cause) => {
  const trainDataset = [{ messages: CHAT }, row];
  const open = async () =>
    new SftGym({ trainDataset, testDataset: [{ text: '1' }] }).open({ model: choosy, evalRows: 1, training: true });
  await expect(open()).rejects.toThrow(new RegExp(`row 2 of .*${cause}`));
});

it.each([
  { question: '1', chosen: 'so x', rejected: 'so y' },
  { chosen: chosen.slice(1), rejected: rejected.slice(1) },
])('a pair that does not hold its prompt needs the column: %j', (row) =>
  expect(shown(row)).rejects.toThrow('has no column "prompt"'),
);

it('a conversation that is too long or has no answer is left out whole', async () => {
  const rows = [CHAT, [...CHAT, ...CHAT], [user('1')], [user('1'), assistant(' ')], ''].map((messages) => ({
    messages,
  }));
  const warnings = captureWarnings();
  const gym = new SftGym({ trainDataset: rows, testDataset: rows.slice(0, 1), maxContextLength: 16 });
  expect((await gym.open({ model, seed: 1, evalRows: 1, training: true })).rows.trainDataset).toBe(1);
  expect(warnings).toEqual(
    [/longer than .* row 2/, /no assistant's message .* row 3/, /2 of .* blank.* row 4/].map((each) =>
      expect.stringMatching(each),
    ),
  );
});

it("the loss and the fitness of a conversation are the mean over the assistant's tokens", async () => {
  const agent = trainedAgent(SFT, model);
  const rows = [{ messages: CHAT }];
  const [turn] = await turnsOfRow(SftGym, model, rows[0]);
  const logProbs = await plainLogProbs(agent, turn);
  const expected = [0, 1, 6, 7].reduce((total, i) => total + logProbs[i] / 4, 0);
  expect((await lossOf(agent, [turn])).loss).toBeCloseTo(-expected, 4);
  const { fitness } = await evaluateLlm(agent, new SftGym({ trainDataset: rows, testDataset: rows }));
  expect(fitness).toBeCloseTo(expected, 4);
});

it('conversations train to the same bits on a thread', async () => {
  const train = (workers) => {
    const pop = createPopulation(SFT, { model, size: 1, seed: 1 });
    return finetuneLlmSft({ pop, env: chatGym(), maxSteps: 1, evoSteps: 1, evalRows: 1, verbose: false, workers });
  };
  expect(bitsOf(await train(1))).toEqual(bitsOf(await train(0)));
});

it("a config trains on a hub dataset's conversations", async () => {
  const hub = await serveDataset({
    'README.md': '---\nconfigs: [{ config_name: a, data_dir: a }, { config_name: b, data_dir: b }]\n---',
    'b/dev.jsonl': JSON.stringify({ messages: CHAT }),
    'b/test.jsonl': JSON.stringify({ messages: chosen }),
  });
  const config = {
    algorithm: { name: 'SFT' },
    network: { model: choosy.name },
    environment: {
      ...{ dataset: 'me/rows', dataset_config: 'b', dataset_revision: 'v1' },
      ...{ dataset_split: 'validation', test_dataset_split: 'test' },
      ...{ tools: [{ name: 'sum', some_key: 1 }], template_variables: { mood: 'calm' } },
    },
    training: { pop_size: 1, iterations: 1, hpo: false, workers: 0 },
    tracking: { verbose: false },
  };
  const [[turn]] = await batchesOf(async () => trained(await runOf(JSON.stringify(config))));
  expect(choosy.tokenizer.decode([...turn.prompt, ...turn.completion])).toMatch(/^calm.*"sum","somekey".*1x2y$/s);
  expect(hub.fetched).toEqual(['README.md', 'b/dev.jsonl', 'b/test.jsonl']);
});
