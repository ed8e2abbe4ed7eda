import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Dataset, loadModel, PreferenceGym, SftGym } from 'finch-rl';
import { afterAll, describe, expect, it } from 'vitest';
import { sequencesOf } from '#src/llm/examples.js';
import { openHub } from '#src/storage/repository.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { serveDataset } from '../support/dataset-hub.js';
import { turnsOfRow } from '../support/llm.js';

const [system, user, assistant, tool] = ['system', 'user', 'assistant', 'tool'].map((role) => (content, more) => ({
  role,
  content,
  ...more,
}));
const calling = (content, ...calls) =>
  assistant(content, {
    tool_calls: calls.map(([name, values]) => ({ type: 'function', function: { name, arguments: values } })),
  });
const schema = (name, properties) => ({
  type: 'function',
  function: { name, description: `Finds the ${name}.`, parameters: { type: 'object', properties } },
});
const tools = [schema('weather', { city: { type: 'string' } }), schema('sum', { terms: { type: 'array' } })];
const weather = calling('', ['weather', { city: 'Zürich' }]);
const history = [system('Be brief.'), user('Hi'), assistant('Hi'), user('The sky?')];
const useOfTool = [weather, tool('4 °C, "dry"'), assistant('It is cold.')];
const thought = (content, reasoning_content) => assistant(content, { reasoning_content });
const conversation = (...messages) => ({ row: { messages }, assistantOnly: true });
const withColumns = (given, columns) => ({ ...given, row: { ...given.row, ...columns } });

const TEXT_CASES = {
  text: { row: { text: 'The sky is blue. 🙂' } },
  'plain completion': { row: { prompt: 'The sky is', completion: ' blue.' } },
  'a token across the boundary': { row: { prompt: 'The sky is bl', completion: 'ue.' } },
  messages: conversation(...history, assistant('Blue.'), user('And grass?'), assistant('Green.')),
  'spaces around answers': conversation(user('a'), assistant('\n\n b \n'), user('c'), assistant(' d')),
  'a last message of the user': conversation(...history),
  'chat completion': { row: { prompt: history, completion: [assistant('Blue.')] } },
  'a completion of several turns': {
    row: { prompt: [user('a')], completion: [assistant('b'), user('c'), assistant('d')] },
    assistantOnly: true,
  },
  'chat pair': { row: { prompt: history, chosen: [assistant('Blue.')], rejected: [assistant('Bleak.')] } },
  'implicit chat pair': {
    row: { chosen: [...history, assistant('Blue.')], rejected: [...history, assistant('Red.')] },
  },
  'implicit plain pair': { row: { chosen: 'The 🙂 sky is blue.', rejected: 'The 🙂 sky is green.' } },
};
const TOOL_CASES = {
  tools: withColumns(conversation(user('Cold?'), ...useOfTool, user('Thanks'), assistant('Sure.')), { tools }),
  'tools as JSON': withColumns(conversation(user('Cold?'), ...useOfTool), { tools: JSON.stringify(tools) }),
  'a call as the completion': { row: { prompt: [user('Cold?')], completion: [weather], tools } },
  'a pair with a call': { row: { prompt: [user('Cold?')], chosen: useOfTool, rejected: [assistant('No.')], tools } },
};
const QWEN_CASES = {
  'text beside two calls': withColumns(
    conversation(
      user('?'),
      calling('Wait.', ['sum', { terms: [1, 2] }], ['sum', {}]),
      tool('3'),
      tool('0'),
      assistant('3'),
    ),
    { tools },
  ),
};
const THINKING_CASES = {
  reasoning: conversation(user('a'), thought('b', 'First.'), user('c'), thought('d', 'Second.')),
  'reasoning in the text': conversation(user('a'), assistant('<think>\nHm.\n</think>\n\nb'), user('c'), assistant('d')),
  'thinking off': withColumns(TEXT_CASES.messages, { chat_template_kwargs: { enable_thinking: false } }),
};
const TEMPLATES = {
  smollm2: TEXT_CASES,
  qwen2_5: { ...TEXT_CASES, ...TOOL_CASES, ...QWEN_CASES },
  qwen3: { ...TEXT_CASES, ...TOOL_CASES, ...QWEN_CASES, ...THINKING_CASES },
  llama3: TEXT_CASES,
  llama3_1: { ...TEXT_CASES, ...TOOL_CASES },
  // This template would otherwise read the clock.
  llama3_2: Object.fromEntries(
    Object.entries({ messages: TEXT_CASES.messages, ...TOOL_CASES }).map(([name, given]) => [
      name,
      withColumns(given, { chat_template_kwargs: { date_string: '01 May 2025' } }),
    ]),
  ),
};

const SAVED_ROWS = [
  { messages: [user('It\'s "cold"?\n\\ \u200b🙂'), ...useOfTool], tools: tools.slice(0, 1) },
  { messages: [user('Add.'), calling(null, ['sum', { terms: [1, 2] }]), tool('3'), thought('3', 'Hm.')], tools },
];

const filesOf = (...names) => Object.fromEntries(names.map((name) => [name, JSON.stringify({ n: name })]));
const CARD = `---
configs:
- { config_name: a, data_dir: a }
- config_name: b
  default: true
  data_files:
  - { split: train_sft, path: ['b/z.jsonl', 'b/**/p[0-1]*'] }
  - { split: test_sft, path: 'b/?2.jsonl' }
---`;
const CONFIGS = {
  'README.md': CARD,
  ...filesOf('a/train.jsonl', 'a/dev.jsonl', 'b/z.jsonl', 'b/x/p1.jsonl', 'b/p0.jsonl', 'b/p2.jsonl'),
};
const LAYOUTS = [
  { files: filesOf('b.jsonl', 'a.jsonl', 'contest.jsonl', '.hidden.jsonl') },
  { files: filesOf('my_train.jsonl', 'train2.jsonl', 'x/eval-1.jsonl', 'other.jsonl') },
  { files: filesOf('training/test.jsonl', 'x/val_1/a.jsonl') },
  { files: filesOf('data/a_b-00000-of-00002.jsonl', 'data/a_b-00001-of-00002.jsonl', 'data/c-00000-of-00001-x.jsonl') },
  { files: CONFIGS },
  { files: CONFIGS, config: 'a' },
];

const folder = mkdtempSync(join(tmpdir(), 'finch-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));
const smol = await openHub('HuggingFaceTB/SmolLM2-135M-Instruct', { verbose: false });
await smol.fetch(['config.json', 'tokenizer.json', 'tokenizer_config.json']);
execFileSync(pythonEnv('test'), [fileURLToPath(new URL('python/trl_reference.py', import.meta.url)), folder], {
  input: JSON.stringify({ tokenizer: smol.folder, templates: TEMPLATES, rows: SAVED_ROWS, layouts: LAYOUTS }),
  env: { ...process.env, HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1', HF_HOME: join(folder, 'home') },
  stdio: 'pipe',
});
const reference = JSON.parse(readFileSync(join(folder, 'answer.json'), 'utf8'));

async function sequencesOfRow(model, row) {
  const turns = await turnsOfRow('chosen' in row ? PreferenceGym : SftGym, model, row);
  return turns.map((turn) => {
    const [{ tokens, completionPositions }] = sequencesOf([turn]);
    return { ids: tokens, labels: tokens.map((id, i) => (completionPositions.includes(i) ? id : -100)) };
  });
}

const models = {};
for (const template of Object.keys(TEMPLATES)) models[template] = await loadModel(join(folder, template));

/** Sequences as text, in which a difference is easier to read. */
const shown = (model, sequences) =>
  sequences.map((sequence) =>
    Object.values(sequence).map((ids) => model.tokenizer.decode(ids, { skipSpecialTokens: false })),
  );

describe.each(Object.entries(TEMPLATES))('under the template %s', (template, cases) => {
  const model = models[template];
  it.each(Object.entries(cases))("the ids and the loss mask equal TRL's: %s", async (name, { row }) => {
    const [actual, expected] = [await sequencesOfRow(model, row), reference.tokens[template][name]];
    expect(shown(model, actual)).toEqual(shown(model, expected));
    expect(actual).toEqual(expected);
  });
});

it.each(reference.files.map((path) => [basename(path), path]))(
  'conversations with tools come back from %s',
  async (_, path) => {
    const read = async (rows) =>
      shown(models.qwen3, (await Promise.all(rows.map((row) => sequencesOfRow(models.qwen3, row)))).flat());
    expect(await read((await Dataset.load(path)).rows)).toEqual(await read(SAVED_ROWS));
  },
);

it("text beside a call, which Llama's template drops, is refused", async () => {
  const row = { messages: [user('Cold?'), { ...weather, content: 'Let me look.' }], tools };
  await expect(sequencesOfRow(models.llama3_1, row)).rejects.toThrow(/row 1 of trainDataset .* leaves out the text/);
});

it("earlier reasoning in a pair's answer, which Qwen3's template drops, is refused", async () => {
  const row = { prompt: 'a', chosen: [thought('b', 'First.'), user('c'), assistant('d')], rejected: 'e' };
  await expect(sequencesOfRow(models.qwen3, row)).rejects.toThrow(/row 1 of trainDataset .* leaves out the reasoning/);
});

it.each(LAYOUTS.map((layout, i) => [i, layout]))(
  'a hub dataset has the splits that datasets finds (%i)',
  async (i, { files, config }) => {
    await serveDataset(files);
    for (const [split, values] of Object.entries(reference.splits[i]))
      expect((await Dataset.load('me/rows', { config, split })).rows.map(({ n }) => n)).toEqual(values);
    await expect(Dataset.load('me/rows', { config, split: 'none' })).rejects.toThrow(
      `Its splits are ${Object.keys(reference.splits[i]).join(', ')}.`,
    );
  },
);
