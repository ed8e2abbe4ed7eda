// The one format of messages, OpenAI's, and the plain form of it that chat templates are given.
import { isPlainObject, isRecord, z } from '../../core/options.js';
import { parseJson, show } from '../../core/text.js';

/** A message whose content is text. */
export interface Message {
  role: string;
  content: string;
  [key: string]: unknown;
}

/** A message in OpenAI's format. */
export type ChatMessage =
  | Message
  | {
      role: string;
      /** Text, or a list of `{ type: 'text', text }`. A message that only calls tools has none. */
      content?: string | null | readonly object[];
      /** Each is `{ id, type: 'function', function: { name, arguments } }`, with an object or JSON as its arguments. */
      tool_calls?: readonly object[] | null;
      tool_call_id?: string;
      reasoning_content?: string | null;
      name?: string;
    };

export interface FunctionCall {
  name: string;
  arguments: Record<string, unknown>;
}

/** What a conversation is rendered with, besides its messages. */
export interface TemplateInputs {
  tools?: readonly object[];
  variables?: Record<string, unknown>;
}

/** @internal Function schemas. They keep the order of their keys, since the model is shown them as JSON. */
export const toolsSchema = z.array(z.record(z.string(), z.unknown()));

function isMessage(value: unknown): boolean {
  if (!isRecord(value) || typeof value.role !== 'string') return false;
  const { role, content, tool_calls } = value;
  if (Array.isArray(content)) return content.every((part) => isRecord(part) && 'type' in part);
  return typeof content === 'string' || Array.isArray(tool_calls) || (content === null && role === 'assistant');
}

export function isConversation(value: unknown): value is readonly ChatMessage[] {
  return Array.isArray(value) && value.length > 0 && value.every(isMessage);
}

function textOf(where: string, content: unknown): string {
  if (typeof content === 'string' || content === undefined) return content ?? '';
  if (!Array.isArray(content))
    throw new TypeError(`${where} must be text or a list of text parts, got ${show(content)}`);
  const texts = content.map((part: unknown, i) => {
    if (isRecord(part) && part.type === 'text' && typeof part.text === 'string') return part.text;
    throw new TypeError(
      `${where}[${i}] must be { type: 'text', text }, as the model reads only text, got ${show(part)}`,
    );
  });
  return texts.join('');
}

function normalizeCall(where: string, call: unknown): object {
  const target = isRecord(call) ? (call.function ?? call) : undefined;
  if (!isRecord(call) || !isRecord(target) || typeof target.name !== 'string')
    throw new TypeError(`${where} must be { type: 'function', function: { name, arguments } }, got ${show(call)}`);
  const given = target.arguments ?? {};
  const values = typeof given === 'string' ? parseJson(given.trim() || '{}') : given;
  if (!isPlainObject(values))
    throw new TypeError(`${where}.function.arguments must be an object, or JSON of one, got ${show(given)}`);
  return { ...withoutNulls(call), type: 'function', function: { name: target.name, arguments: values } };
}

const withoutNulls = (record: object): Record<string, unknown> =>
  Object.fromEntries(Object.entries(record).filter(([, value]) => value !== null && value !== undefined));

/**
 * Messages as templates expect them: the content is a string, a call's arguments are an object, reasoning is in
 * `reasoning_content`, and empty fields are absent. `owner` starts an error's message.
 */
export function normalizeMessages(owner: string, messages: readonly ChatMessage[]): Message[] {
  return messages.map((message: unknown, i) => {
    const where = `${owner}: messages[${i}]`;
    if (!isRecord(message) || typeof message.role !== 'string')
      throw new TypeError(`${where} must be { role, content }, got ${show(message)}`);
    const { content, tool_calls: calls = [], reasoning_content, ...rest } = withoutNulls(message);
    if (!Array.isArray(calls)) throw new TypeError(`${where}.tool_calls must be a list, got ${show(calls)}`);
    if (rest.function_call) throw new TypeError(`${where}.function_call is OpenAI's older form. Use tool_calls`);
    if (calls.length > 0 && message.role !== 'assistant')
      throw new TypeError(`${where} has tool_calls, which only the assistant's message may have`);
    const reasoning = textOf(`${where}.reasoning_content`, reasoning_content ?? rest.reasoning);
    return {
      ...rest,
      role: message.role === 'developer' ? 'system' : message.role,
      content: textOf(`${where}.content`, content),
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && {
        tool_calls: calls.map((call, at) => normalizeCall(`${where}.tool_calls[${at}]`, call)),
      }),
    };
  });
}

/** The calls of a message that `normalizeMessages` gave. */
export function callsOf({ tool_calls = [] }: Message): FunctionCall[] {
  return (tool_calls as { function: FunctionCall }[]).map((call) => call.function);
}
