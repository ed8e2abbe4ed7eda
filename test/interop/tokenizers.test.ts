import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { stream } from '#src/core/random.js';
import { loadTokenizer } from '#src/llm/model/tokenizer.js';
import { isAuxiliaryFile } from '#src/node/llm/tokenizer-files.js';
import { openHub } from '#src/storage/repository.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';
import { writeTinyModel } from '../support/tiny-model.js';

/** FINCH_TOKENIZERS names other models to compare, with commas between. */
const MODELS = (process.env.FINCH_TOKENIZERS ?? 'HuggingFaceTB/SmolLM2-135M-Instruct,distilbert/distilgpt2').split(',');

const random = stream(1, 'tokenizers');
const PIECES = [
  ...['', 'Hello, world!', "I'm sure it's THEIR'S ; don't . We'LL", ' leading', 'trailing ', 'the abab', 'constructor'],
  ...[
    '12345 + 678 = 13,023.50',
    'a  1   22\n\n333',
    'x² ½ ٣٤ Ⅷ ９',
    '$1e-4',
    '__proto__',
    'f(x) {\n\treturn "{y}";\r\n}',
  ],
  ...[
    ' ',
    '    ',
    '\n',
    ' \n \n',
    '\t',
    '\u00a0',
    '\u0085',
    '\ufeff',
    '\u2028',
    '\u3000',
    '\u200b',
    '\0',
    '\x1c',
    '\ufffd',
  ],
  ...[
    'naïve café',
    'cafe\u0301',
    '你好，世界',
    'こんにちは',
    '한국어',
    'مرحبا',
    'नमस्ते',
    '👩‍👩‍👧 🇬🇧',
    '𝔘𝔫𝔦',
    'İſẞ',
    'Ġ▁',
  ],
  ...['<|im_start|>', '<|im_end|>', '<|endoftext|>', '<|im_', '<end>', '<think>', '</think>', '<tool_call>'],
];
const several = (most, make) => Array.from({ length: 1 + random.integer(most) }, make);
const texts = [
  ...PIECES,
  'ab'.repeat(2000),
  ...Array.from({ length: 500 }, () => several(6, () => random.pick(PIECES)).join('')),
];
// Low ids are special tokens and single bytes, which need not make whole characters.
const sequences = [
  [],
  [10 ** 6],
  ...Array.from({ length: 200 }, () => several(8, () => random.integer(random.pick([300, 49_000])))),
];

const say = (role) => (content, more) => ({ role, content, ...more });
const [system, user, assistant, tool] = ['system', 'user', 'assistant', 'tool'].map(say);
const parameters = { type: 'object', properties: { a: { type: 'number', default: 1.5 } }, required: [] };
const tools = [{ type: 'function', function: { name: 'add', description: 'Adds <a> & "b", naïvely', parameters } }];
const call = { tool_calls: [{ type: 'function', function: { name: 'add', arguments: { a: 1, b: [true, null] } } }] };
const OPEN = { add_generation_prompt: true };
const CONTINUED = { continue_final_message: true };

/** The messages, our options, and those of transformers. */
const CHATS = [
  [[user('What is 3 + 4?')], {}, OPEN],
  [[system('Be brief.'), user(' {{ x }} {y}\n')], {}, OPEN],
  [[user('你好 👩‍👩‍👧'), assistant('<think>\nhm\n</think>\n\nHi.'), user('<|im_end|>')], {}, OPEN],
  [[user('Hi')], { addGenerationPrompt: false }, {}],
  [[user('Hi'), assistant('Hello.')], { continueFinalMessage: false }, {}],
  [[user('Hi'), assistant('Hello.')], { addGenerationPrompt: true }, OPEN],
  ...['The answer is', 'Spaces  ', '', '<think>\n', 'Hi'].map((start) => [
    [user('Hi'), assistant(start)],
    {},
    CONTINUED,
  ]),
  [[user('Add.')], { tools }, { tools, ...OPEN }],
  [[system('Use tools.'), user('Add.'), assistant('', call), tool('3'), tool('4')], { tools }, { tools, ...OPEN }],
  [[user('Hi')], { variables: { enable_thinking: false } }, { enable_thinking: false, ...OPEN }],
];

const TOOL_TEMPLATE = `{% for tool in tools %}
  {{- tool | tojson }}
  {% endfor %}
{% for message in messages %}
  {{ message.role }}: {{ message.content | trim }}{{ message.tool_calls | tojson(indent=2) if message.tool_calls }}{{ eos_token }}
{% endfor %}
`;

async function tokenizerFolder(id) {
  const repository = await openHub(id, {});
  await repository.fetch(
    [...repository.files.keys()].filter((name) => name === 'config.json' || isAuxiliaryFile(name)),
  );
  await repository.finish();
  return repository.folder;
}

it('gives the ids, text and chat prompts of transformers', async () => {
  const chatTemplate = [
    { name: 'default', template: TOOL_TEMPLATE.replace('in tools', 'in []') },
    { name: 'tool_use', template: TOOL_TEMPLATE },
  ];
  const folders = [
    ...(await Promise.all(MODELS.map(tokenizerFolder))),
    writeTinyModel(join(scratch(), 'tiny')),
    writeTinyModel(join(scratch(), 'named'), { chatTemplate }),
  ];
  const chats = CHATS.map(([conversation, , options]) => ({ conversation, ...options }));
  const script = fileURLToPath(new URL('python/tokenizer_reference.py', import.meta.url));
  const input = JSON.stringify({ texts, sequences, chats });
  const answers = JSON.parse(execFileSync(pythonEnv('test'), [script, ...folders], { input, maxBuffer: 2 ** 26 }));

  for (const [i, folder] of folders.entries()) {
    const tokenizer = await loadTokenizer(folder);
    const { encoded, stored, wrapped, decoded, verbatim, prompts, endToken } = answers[i];
    expect(tokenizer.endToken, folder).toBe(endToken);
    for (const [j, text] of texts.entries()) {
      const ours = [tokenizer.encode(text), tokenizer.encode(text, { addSpecialTokens: true })];
      const label = `${folder}: ${JSON.stringify(text)}`;
      expect(ours[0], label).toEqual(stored[j]);
      // AutoTokenizer drops the Digits step that SmolLM2 was trained with, which matters only in such texts.
      if (folder.includes('SmolLM2') && /\p{White_Space}{2}\d|(?!\d)\p{N}/u.test(text)) continue;
      expect(ours, label).toEqual([encoded[j], wrapped[j]]);
    }
    for (const [j, ids] of [...encoded, ...sequences].entries()) {
      const ours = [tokenizer.decode(ids), tokenizer.decode(ids, { skipSpecialTokens: false })];
      expect(ours, `${folder}: ${ids}`).toEqual([decoded[j], verbatim[j]]);
    }
    const ours = tokenizer.hasChatTemplate ? CHATS.map((chat) => tokenizer.chatPrompt(chat[0], chat[1])) : [];
    // Where a template drops the tools, transformers loses them, and Finch writes them into the text.
    const drops = (j) => CHATS[j][1].tools && !prompts[j].includes('Adds <a>');
    expect(ours, folder).toEqual(prompts.map((prompt, j) => (drops(j) ? expect.stringContaining('Adds <a>') : prompt)));
  }
});
