// How tool calls are written in a model's text. They are read as JSON, and never run as code.

import { isRecord } from '../../core/options.js';
import { parseJson } from '../../core/text.js';
import type { Message } from '../model/tokenizer.js';

/** A tool call, or an error message for the model that says what was wrong with the call. */
export type ToolCall = { name: string; arguments: Record<string, unknown> } | { error: string };

const [OPEN, CLOSE] = ['<tool_call>', '</tool_call>'];
const CALL_FORMAT = `${OPEN}{"name": "…", "arguments": {…}}${CLOSE}`;

function parseToolCall(json: string): ToolCall {
  const call = parseJson(json);
  if (call === undefined) return { error: `the tool call is not valid JSON. Write ${CALL_FORMAT}` };
  const given = isRecord(call) && (call.arguments ?? call.parameters ?? {});
  const values = typeof given === 'string' ? parseJson(given) : given;
  if (isRecord(call) && typeof call.name === 'string' && isRecord(values) && !Array.isArray(values))
    return { name: call.name, arguments: values };
  return { error: `a tool call needs a name and an object of arguments. Write ${CALL_FORMAT}` };
}

/** The calls between tags, as Qwen and SmolLM2 write them, or else one bare object with a name, as Llama 3 does. */
export function parseToolCalls(text: string): ToolCall[] {
  const tagged = text.split(OPEN).slice(1);
  if (tagged.length === 0) return /^\s*\{\s*"(name|type)"/.test(text) ? [parseToolCall(text)] : [];
  return tagged.map((part) =>
    part.includes(CLOSE)
      ? parseToolCall(part.slice(0, part.indexOf(CLOSE)))
      : { error: `the tool call has no ${CLOSE}` },
  );
}

/**
 * Rewrites a conversation for a chat template that does not support tools: the system message lists the tools, and
 * their results become user messages.
 */
export function describeTools(messages: readonly Message[], tools: readonly object[]): Message[] {
  const listing = `You can use these tools:\n${tools.map((tool) => JSON.stringify(tool)).join('\n')}\nTo use one, write ${CALL_FORMAT}`;
  const system = messages[0].role === 'system' ? [messages[0].content] : [];
  const rest = messages
    .slice(system.length)
    .map((message) =>
      message.role === 'tool'
        ? { role: 'user', content: `<tool_response>${message.content}</tool_response>` }
        : message,
    );
  return [{ role: 'system', content: [...system, listing].join('\n\n') }, ...rest];
}
