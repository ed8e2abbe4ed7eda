import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadTokenizer } from '#src/llm/model/tokenizer.js';
import { scratch } from '../../support/helpers.js';
import { TINY_END, TINY_TOKENS, writeTinyModel } from '../../support/tiny-model.js';

const folderWith = (chatTemplate) => writeTinyModel(scratch(), { layers: 1, chatTemplate });
const user = { role: 'user', content: '{{ 1 }}' };
const assistant = { role: 'assistant', content: 'so ' };

it('encodes and decodes', async () => {
  const tokenizer = await loadTokenizer(folderWith());
  const ids = tokenizer.encode('the ab<end>Z');
  expect(ids.map((id) => TINY_TOKENS[id])).toEqual(['the', ' ', 'ab', '<end>', '<unk>']);
  expect(tokenizer.decode(Int32Array.from(ids))).toBe('the ab');
  expect(tokenizer.decode([...ids, 999], { skipSpecialTokens: false })).toBe('the ab<end><unk>');
  expect([[], [999], [TINY_END]].map((none) => tokenizer.decode(none))).toEqual(['', '', '']);
  expect(tokenizer.decode(tokenizer.encode('a , b .'))).toBe('a , b .');
  expect([tokenizer.endToken, tokenizer.hasChatTemplate, tokenizer.encode('')]).toEqual([TINY_END, true, []]);
  expect(() => tokenizer.encode(7)).toThrow('the text must be a string');
  expect(() => tokenizer.decode('ab')).toThrow('the ids must be whole numbers');
});

it("opens the assistant's turn, or continues it", async () => {
  const tokenizer = await loadTokenizer(folderWith());
  const start = '<user>{{ 1 }}<end><assistant>';
  expect(tokenizer.chatPrompt([user])).toBe(start);
  expect(tokenizer.chatPrompt([user, assistant])).toBe(`${start}so `);
  expect(tokenizer.chatPrompt([user, assistant], { continueFinalMessage: false })).toBe(`${start}so <end>`);
  expect(tokenizer.chatPrompt([user, assistant], { addGenerationPrompt: true })).toBe(`${start}so <end><assistant>`);
  expect(() => tokenizer.chatPrompt([])).toThrow('messages must not be empty');
  expect(() => tokenizer.chatPrompt([{ content: 'a' }])).toThrow('messages.0.role is required');
  expect(() => tokenizer.chatPrompt([user], { addGenerationPrompt: true, continueFinalMessage: true })).toThrow(
    'exclude',
  );
});

it('joins the contents where there is no template', async () => {
  const tokenizer = await loadTokenizer(folderWith(false));
  expect(tokenizer.hasChatTemplate).toBe(false);
  expect(tokenizer.chatPrompt([user, assistant, user])).toBe('{{ 1 }}\nso \n\n{{ 1 }}\n');
  expect(tokenizer.chatPrompt([user, assistant])).toBe('{{ 1 }}\nso ');
});

it('prefers template files to the config, and picks the template for tools', async () => {
  const folder = folderWith();
  mkdirSync(join(folder, 'additional_chat_templates'));
  writeFileSync(join(folder, 'chat_template.jinja'), '{{ x }}{{ messages[-1].content | trim }}{{ eos_token }}');
  writeFileSync(join(folder, 'additional_chat_templates/tool_use.jinja'), '{{ tools | tojson }}');
  const tokenizer = await loadTokenizer(folder);
  expect(tokenizer.chatPrompt([user], { variables: { x: 5 } })).toBe('5{{ 1 }}<end>');
  expect(tokenizer.chatPrompt([assistant])).toBe('so');
  expect(tokenizer.chatPrompt([user], { tools: [{ name: 'add' }] })).toBe('[{"name": "add"}]');
  expect(() => tokenizer.chatPrompt([assistant], { tools: [] })).toThrow('cannot be continued');
});

it("passes on a template's own complaint", async () => {
  const tokenizer = await loadTokenizer(folderWith("{{ raise_exception('Roles must alternate') }}"));
  expect(() => tokenizer.chatPrompt([user])).toThrow("the model's template failed: Roles must alternate");
});
