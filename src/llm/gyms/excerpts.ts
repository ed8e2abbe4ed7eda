// The few answers that a report shows, clipped so that they are small enough to send with a job's result.
import { toJson } from '../../core/text.js';
import type { Message } from '../model/tokenizer.js';
import type { RolloutRecord } from '../rollouts/episode.js';

/** How many held-out rows a report shows. */
export const MAX_EXCERPTS = 6;
const MAX_CHARACTERS = 4000;
const MAX_MESSAGES = 40;

interface ExcerptMessage {
  role: string;
  content: string;
}

/** One held-out prompt and the model's reply to it. */
export interface Excerpt {
  prompt: ExcerptMessage[];
  reply: ExcerptMessage[];
  expected?: string;
  reward?: number;
}

/** Shortens a long text by cutting out its middle, since an answer tends to come last. */
function clipText(value: unknown): string {
  const text = typeof value === 'string' ? value : toJson(value);
  if (text.length <= MAX_CHARACTERS) return text;
  const half = MAX_CHARACTERS / 2;
  return `${text.slice(0, half)}\n[… ${text.length - MAX_CHARACTERS} characters left out …]\n${text.slice(-half)}`;
}

/** A message's text, followed by its tool calls. */
export function shownText({ content, tool_calls: calls }: Message): string {
  const shownCalls = Array.isArray(calls) ? calls.map((call) => toJson(call?.function ?? call)) : [];
  return [content, ...shownCalls].filter(Boolean).join('\n');
}

function clipMessages(messages: readonly Message[]): ExcerptMessage[] {
  const clipped = messages.map((message) => ({ role: String(message.role), content: clipText(shownText(message)) }));
  const extra = clipped.length - MAX_MESSAGES;
  if (extra > 0) clipped.splice(MAX_MESSAGES / 2, extra, { role: '…', content: `${extra} messages left out` });
  return clipped;
}

export function excerptOf(prompt: readonly Message[], answer: string, expected: unknown, reward?: number): Excerpt {
  return {
    prompt: clipMessages(prompt),
    reply: clipMessages([{ role: 'assistant', content: answer }]),
    expected: expected === undefined ? undefined : clipText(expected),
    reward,
  };
}

/**
 * Shows each of the model's turns after the messages that it received since its previous turn. This works even where an
 * agent rewrites its history.
 */
export function excerptOfRollout({ trajectories }: RolloutRecord, reward: number): Excerpt {
  const turns = trajectories.flatMap(({ name, steps }) =>
    steps.map((step) => ({ ...step, role: trajectories.length > 1 ? name : 'assistant' })),
  );
  const reply = turns.flatMap(({ messages, text, role }, turn) => [
    ...(turn === 0 ? [] : messages.slice(messages.findLastIndex((message) => message.role === 'assistant') + 1)),
    { role, content: text },
  ]);
  return { prompt: clipMessages(turns[0]?.messages ?? []), reply: clipMessages(reply), reward };
}
