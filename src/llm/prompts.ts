// Conversions between text and token ids, for `generate` and for gyms.
import { count, matching, seedSchema, signalSchema, whole, z } from '../core/options.js';
import { type Device, deviceSchema } from '../engine/index.js';
import type { Generated } from './decoder.js';
import { type ChatMessage, isConversation, type Message, type TemplateInputs, toolsSchema } from './model/messages.js';
import type { Tokenizer } from './model/tokenizer.js';

/** A user's message, or a whole conversation. If its last message is the assistant's, the model continues that. */
export type Prompt = string | readonly Message[];

/** A `Prompt` whose messages may use all of OpenAI's format. */
export type ChatPrompt = string | readonly ChatMessage[];

export interface GenerateOptions {
  /** Default: the agent's `hp.maxNewTokens`, or 256. */
  maxNewTokens?: number;
  /** How many tokens the model must generate before it may end its turn. Default 0. */
  minNewTokens?: number;
  /** Default 0, which takes the likeliest token; or 1 if `topK` or `topP` is given. */
  temperature?: number;
  topK?: number;
  topP?: number;
  /** The text ends with the first of these strings that appears. */
  stop?: string | readonly string[];
  /** Seeds the sampling. Default: a fresh seed. */
  seed?: number;
  /** If false, the model continues a string as it is, with no chat template. Default true. */
  template?: boolean;
  /** JSON schemas of functions that the model may call. */
  tools?: readonly object[];
  /** Variables for the chat template, such as Qwen3's `enable_thinking`. */
  templateVariables?: Record<string, unknown>;
  /** Ends the generation, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Default `'cpu'`. A GPU keeps the model's weights for later calls. */
  device?: Device;
}

/** A completion with its token ids. With a `reward` added, it is a turn for `learn`. */
export interface Completion extends Generated {
  text: string;
  prompt: number[];
}

/** @internal */
export const stopSchema = z
  .union([z.string().min(1), z.array(z.string().min(1))], {
    error: 'must be a string or a list of strings, and none empty',
  })
  .transform((stop) => [stop].flat())
  .default([]);

/** @internal */
export const generateSchema = z.strictObject({
  maxNewTokens: count.optional(),
  minNewTokens: whole.default(0),
  temperature: z.number().min(0).optional(),
  topK: whole.optional(),
  topP: z.number().min(0).max(1).optional(),
  stop: stopSchema,
  seed: seedSchema.optional(),
  template: z.boolean().default(true),
  tools: toolsSchema.optional(),
  templateVariables: z.record(z.string(), z.unknown()).optional(),
  signal: signalSchema.optional(),
  device: deviceSchema,
});

/** @internal Messages whose content is text. */
export const conversationSchema = matching<readonly Message[]>(
  'a list of { role, content }',
  (value) => isConversation(value) && value.every(({ content }) => typeof content === 'string'),
);

export function isPrompt(value: unknown): value is ChatPrompt {
  return typeof value === 'string' || isConversation(value);
}

export function messagesOf<M extends ChatMessage>(prompt: string | readonly M[]): readonly (M | Message)[] {
  return typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : prompt;
}

/** Encodes what `chatPrompt` gave. Special tokens are added only without a chat template, which writes them itself. */
export function encodeChat(tokenizer: Tokenizer, text: string): number[] {
  return tokenizer.encode(text, { addSpecialTokens: !tokenizer.hasChatTemplate });
}

export function promptTokens(tokenizer: Tokenizer, prompt: ChatPrompt, inputs: TemplateInputs = {}): number[] {
  return encodeChat(tokenizer, tokenizer.chatPrompt(messagesOf(prompt), inputs));
}

/** A completion's text, without the end token, and without whatever the last token holds beyond a stop string. */
export function completionText(
  tokenizer: Tokenizer,
  { completion, finish }: Generated,
  stop: readonly string[],
): string {
  const text = tokenizer.decode(finish === 'end' ? completion.slice(0, -1) : completion);
  const ends = stop
    .filter((stopText) => text.includes(stopText))
    .map((stopText) => text.indexOf(stopText) + stopText.length);
  return text.slice(0, Math.min(text.length, ...ends));
}
