// Many chat templates have no place for tools, calls, results or reasoning. What one would drop is written into the text.
import { isRecord } from '../../core/options.js';
import { callsOf, type Message } from './messages.js';
import { CALL_FORMAT, writeReasoning, writeToolCall } from './tool-calls.js';

/** What a template can render. */
export interface TemplateSupport {
  system: boolean;
  tools: boolean;
  calls: boolean;
  results: boolean;
  reasoning: boolean;
  /** False where the roles must alternate. */
  repeatedRoles: boolean;
  /** False where a call's id must have nine characters, as Mistral's must. */
  anyIds: boolean;
}

const MARKER = 'finch_probe';
const shortId = (index: number): string => `call${String(index).padStart(5, '0')}`;

/** Finds what a template supports, by whether a marker in each part of a conversation reaches the text. */
export function probeTemplate(render: (messages: Message[], tools: object[]) => string): TemplateSupport {
  const parameters = { type: 'object', properties: { a: { type: 'number', description: 'a' } }, required: ['a'] };
  const shows = (messages: Message[], name = 'f', before: Message[] = []): boolean => {
    const tools = [{ type: 'function', function: { name, description: 'f', parameters } }];
    try {
      return render([...before, { role: 'user', content: '?' }, ...messages], tools).includes(MARKER);
    } catch {
      // Templates refuse what they don't support by raising an error.
      return false;
    }
  };
  const exchange = (name: string, content: string, id = shortId(0)): Message[] => [
    { role: 'assistant', content: '', tool_calls: [{ id, type: 'function', function: { name, arguments: { a: 1 } } }] },
    { role: 'tool', content, tool_call_id: id },
  ];
  const results = shows(exchange('f', MARKER));
  return {
    system: shows([], 'f', [{ role: 'system', content: MARKER }]),
    tools: shows([], MARKER),
    calls: shows(exchange(MARKER, '1').slice(0, 1)),
    results,
    reasoning: shows([{ role: 'assistant', content: '!', reasoning_content: MARKER }]),
    repeatedRoles: shows([{ role: 'user', content: MARKER }]),
    anyIds: !results || shows(exchange('f', MARKER, 'id')),
  };
}

function inText(message: Message, support: TemplateSupport): Message {
  const { tool_calls, reasoning_content, ...rest } = message;
  const calls = support.calls ? [] : callsOf(message).map(writeToolCall);
  const reasoning = !support.reasoning && reasoning_content ? writeReasoning(String(reasoning_content)) : '';
  return {
    ...rest,
    content: reasoning + [message.content, ...calls].filter(Boolean).join('\n'),
    ...(support.calls && tool_calls ? { tool_calls } : {}),
    ...(support.reasoning && reasoning_content ? { reasoning_content } : {}),
  };
}

function withShortIds(messages: readonly Message[]): Message[] {
  const ids: unknown[] = [];
  const short = (id: unknown): string =>
    /^[a-z\d]{9}$/i.test(String(id ?? ''))
      ? String(id)
      : shortId(ids.includes(id) ? ids.indexOf(id) : ids.push(id) - 1);
  return messages.map((message) => ({
    ...message,
    ...(message.role === 'tool' && { tool_call_id: short(message.tool_call_id) }),
    ...(Array.isArray(message.tool_calls) && {
      tool_calls: message.tool_calls.filter(isRecord).map((call) => ({ ...call, id: short(call.id) })),
    }),
  }));
}

/** Rewrites a conversation so that the template drops none of it. Gives the tools that are left for the template. */
export function fitToTemplate(
  given: readonly Message[],
  tools: readonly object[] | undefined,
  support: TemplateSupport,
): { messages: Message[]; tools: readonly object[] | undefined } {
  const unlisted = !support.tools && tools?.length ? tools : undefined;
  const messages: Message[] = [];
  for (const [i, message] of given.entries()) {
    const isResult = message.role === 'tool' && (unlisted !== undefined || !support.results);
    const fitted = isResult
      ? { role: 'user', content: `<tool_response>${message.content}</tool_response>` }
      : inText(message, support);
    const last = messages.at(-1);
    if (!support.repeatedRoles && given[i - 1]?.role === 'tool' && last?.role === 'user' && fitted.role === 'user')
      last.content += `\n${fitted.content}`;
    else messages.push(fitted);
  }
  if (unlisted) {
    const listing = `You can use these tools:\n${unlisted.map((tool) => JSON.stringify(tool)).join('\n')}\nTo use one, write ${CALL_FORMAT}`;
    const system = messages[0].role === 'system' ? messages.splice(0, 1).map(({ content }) => content) : [];
    messages.unshift({ role: 'system', content: [...system, listing].join('\n\n') });
  }
  if (!support.system && messages[0].role === 'system' && messages[1]?.role === 'user')
    messages.splice(0, 2, { ...messages[1], content: `${messages[0].content}\n\n${messages[1].content}` });
  return { messages: support.anyIds ? messages : withShortIds(messages), tools: unlisted ? undefined : tools };
}
