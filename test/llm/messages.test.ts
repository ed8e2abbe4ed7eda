import { Template } from '@huggingface/jinja';
import { createPopulation, finetuneLlmSft, loadModel, SFT } from 'finch-rl';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ChatTemplates } from '#src/llm/model/chat.js';
import { scratch } from '../support/helpers.js';
import { batchesOf, responseGym } from '../support/llm.js';
import { TINY_END, TINY_TOKENS, writeJson, writeTinyModel } from '../support/tiny-model.js';

const chatWith = (source) => new ChatTemplates(new Map([['default', source]]), {}, (text) => new Template(text));
const PLAIN = '{% for m in messages %}[{{ m.role }}]{{ m.content + "" }}{% endfor %}';
const WITH_TOOLS = `{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}[{{ m.role }}]{{ m.reasoning_content }}|{{ m.content + "" }}
{%- for call in m.tool_calls or [] %}{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}{% endfor %}`;
const ALTERNATING = `{% for m in messages %}{% if (m.role == "user") != (loop.index0 % 2 == 0) %}{{ raise_exception("no") }}{% endif %}[{{ m.role }}]{{ m.content }}{% endfor %}`;
const tools = [{ type: 'function', function: { name: 'add' } }];
const history = (values) => [
  { role: 'user', content: ['Add ', 'them'].map((text) => ({ type: 'text', text })) },
  {
    role: 'assistant',
    content: null,
    reasoning_content: 'Hm',
    tool_calls: [{ id: 'call_1', type: 'function', function: { name: 'add', arguments: values } }],
  },
  { role: 'tool', tool_call_id: 'call_1', content: '3' },
];
const CALL = '<think>\nHm\n</think>\n\n<tool_call>{"name": "add", "arguments": {"a": [1, 2]}}</tool_call>';

describe.each([[{ a: [1, 2] }], ['{"a":[1,2]}']])('a call with the arguments %j', (values) => {
  it('is encoded once by a template that has a place for it', () => {
    expect(chatWith(WITH_TOOLS).prompt(history(values), { tools })).toBe(
      '[{"type": "function", "function": {"name": "add"}}][user]|Add them[assistant]Hm|add{"a": [1, 2]}[tool]|3',
    );
  });

  it('is written into the text by a template that has none, with the tools', () => {
    expect(chatWith(PLAIN).prompt(history(values), {})).toBe(`[user]Add them[assistant]${CALL}[tool]3`);
    expect(chatWith(PLAIN).prompt(history(values), { tools })).toMatch(
      /^\[system]You can use these tools:\n{"type":"function".*\[user]<tool_response>3<\/tool_response>$/s,
    );
  });
});

it('results are one message of the user where roles must alternate', () => {
  const messages = [...history({ a: [1, 2] }), { role: 'tool', content: '4' }];
  expect(chatWith(ALTERNATING).prompt(messages, {})).toBe(
    `[user]Add them[assistant]${CALL}[user]<tool_response>3</tool_response>\n<tool_response>4</tool_response>`,
  );
});

it("the system message opens the user's where a template has no such role", () => {
  const messages = ['system', 'user'].map((role) => ({ role, content: role }));
  expect(chatWith(ALTERNATING).prompt(messages, {})).toBe('[user]system\n\nuser');
});

it('ids are shortened for a template that takes only nine characters', () => {
  const source = `{% for m in messages %}{% if m.role == "tool" and m.tool_call_id | length != 9 %}{{ raise_exception("no") }}{% endif %}
{{- m.content }}{{ m.tool_call_id }}{% for call in m.tool_calls or [] %}{{ call.function.name }}{{ call.id }}{% endfor %}{% endfor %}`;
  expect(chatWith(source).prompt(history({}), {})).toMatch(/addcall000003call00000$/);
});

it.each([
  [{ role: 'user', content: [{ type: 'image_url', image_url: {} }] }, /messages\[0].content\[0] must be .*only text/],
  [history('{"a":')[1], /tool_calls\[0].function.arguments must be an object, or JSON/],
  [{ ...history({})[1], role: 'user' }, /only the assistant's/],
  [{ role: 'assistant', content: '', function_call: { name: 'f' } }, /Use tool_calls/],
])('content that would be lost is refused: %#', (message, cause) => {
  expect(() => chatWith(PLAIN).prompt([message], {})).toThrow(cause);
});

it("a template is given today's date, or the one that was fixed", () => {
  vi.useFakeTimers({ now: new Date(2031, 2, 4, 23, 59) });
  onTestFinished(() => void vi.useRealTimers());
  const chat = chatWith('{% if strftime_now is defined %}{{ strftime_now("%d %b %Y, %A %H:%M") }}{% endif %}');
  const messages = [{ role: 'user', content: '' }];
  expect(chat.prompt(messages, {})).toBe('04 Mar 2031, Tuesday 23:59');
  expect(chat.prompt(messages, {}, '2030-12-31T00:05')).toBe('31 Dec 2030, Tuesday 00:05');
});

it("a response ends with the template's end of a turn, where that differs from the end of a text", async () => {
  const chatTemplate = '{% for m in messages %}{{ m.content }}<tool>\n{% endfor %}';
  const folder = writeTinyModel(scratch(), { chatTemplate });
  const turnEnd = TINY_TOKENS.indexOf('<tool>');
  writeJson(folder, 'generation_config.json', { eos_token_id: [TINY_END, turnEnd] });
  const pop = createPopulation(SFT, { model: await loadModel(folder), size: 1 });
  const options = { pop, env: responseGym(), maxSteps: 1, workers: 0, verbose: false };
  const [batch] = await batchesOf(() => finetuneLlmSft(options));
  expect(batch[0].completion.at(-1)).toBe(turnEnd);
});
