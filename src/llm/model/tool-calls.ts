// How tool calls and reasoning are written in a model's text. Calls are read as JSON, and never run as code.

import { isRecord } from '../../core/options.js';
import { parseJson } from '../../core/text.js';
import type { FunctionCall } from './messages.js';

/** A tool call, or an error message for the model that says what was wrong with the call. */
export type ToolCall = { name: string; arguments: Record<string, unknown> } | { error: string };

export const [CALL_OPEN, CALL_CLOSE] = ['<tool_call>', '</tool_call>'];
export const [THINK_OPEN, THINK_CLOSE] = ['<think>', '</think>'];
export const CALL_FORMAT = `${CALL_OPEN}{"name": "…", "arguments": {…}}${CALL_CLOSE}`;

function callOf(call: unknown): ToolCall {
  if (call === undefined) return { error: `the tool call is not valid JSON. Write ${CALL_FORMAT}` };
  const given = isRecord(call) && (call.arguments ?? call.parameters ?? {});
  const values = typeof given === 'string' ? parseJson(given) : given;
  if (isRecord(call) && typeof call.name === 'string' && isRecord(values) && !Array.isArray(values))
    return { name: call.name, arguments: values };
  return { error: `a tool call needs a name and an object of arguments. Write ${CALL_FORMAT}` };
}

/** The calls between tags, as Qwen and SmolLM write them, or else bare JSON: Llama 3's object, or Mistral's list. */
export function parseToolCalls(text: string): ToolCall[] {
  const tagged = text.split(CALL_OPEN).slice(1);
  if (tagged.length === 0)
    return /^\s*(\[\s*)?\{\s*"(name|type)"/.test(text) ? [parseJson(text)].flat().map(callOf) : [];
  return tagged.map((part) =>
    part.includes(CALL_CLOSE)
      ? callOf(parseJson(part.slice(0, part.indexOf(CALL_CLOSE))))
      : { error: `the tool call has no ${CALL_CLOSE}` },
  );
}

/** A call as JSON with a space after each colon and comma, as templates write it. */
export function writeToolCall({ name, arguments: values }: FunctionCall): string {
  const json = JSON.stringify({ name, arguments: values }, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ', ');
  return CALL_OPEN + json + CALL_CLOSE;
}

export function writeReasoning(reasoning: string): string {
  return `${THINK_OPEN}\n${reasoning}\n${THINK_CLOSE}\n\n`;
}

/** Separates the reasoning that a text opens with. Reasoning that was cut off takes the whole text. */
export function splitReasoning(text: string): { reasoning: string; rest: string } {
  if (!text.trimStart().startsWith(THINK_OPEN)) return { reasoning: '', rest: text };
  const [reasoning, ...rest] = text.trimStart().slice(THINK_OPEN.length).split(THINK_CLOSE);
  return { reasoning: reasoning.trim(), rest: rest.join(THINK_CLOSE).trimStart() };
}

/** Separates a text's calls from what it says beside them. If any call is malformed or not accepted, all stays text. */
export function splitCalls(
  text: string,
  accepts: (call: FunctionCall) => boolean = () => true,
): { content: string; calls: FunctionCall[] } {
  const found = parseToolCalls(text);
  const calls = found.filter((call): call is FunctionCall => 'name' in call && accepts(call));
  if (calls.length === 0 || calls.length < found.length) return { content: text, calls: [] };
  if (!text.includes(CALL_OPEN)) return { content: '', calls };
  const [before, ...tagged] = text.split(CALL_OPEN);
  const after = tagged.map((part) => part.slice(part.indexOf(CALL_CLOSE) + CALL_CLOSE.length).trim());
  return { content: [before.trimEnd(), ...after].filter(Boolean).join('\n'), calls };
}
