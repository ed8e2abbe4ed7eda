// The few answers that a report shows, cut to a size that can travel with every job's result.
import { toJson } from '../../core/text.js';
import type { Message } from '../model/tokenizer.js';
import type { RolloutRecord } from '../rollouts/episode.js';

/** How many held-out rows are shown. */
export const EXCERPTS = 6;
const MAX_CHARACTERS = 4000;
const MAX_MESSAGES = 40;

interface Line {
  role: string;
  content: string;
}

export interface Excerpt {
  prompt: Line[];
  reply: Line[];
  expected?: string;
  reward?: number;
}

/** Keeps both ends, since an answer tends to come last. */
function clipped(value: unknown): string {
  const text = typeof value === 'string' ? value : toJson(value);
  if (text.length <= MAX_CHARACTERS) return text;
  const half = MAX_CHARACTERS / 2;
  return `${text.slice(0, half)}\n[… ${text.length - MAX_CHARACTERS} characters left out …]\n${text.slice(-half)}`;
}

function linesOf(messages: readonly Message[]): Line[] {
  const lines = messages.map(({ role, content }) => ({ role: String(role), content: clipped(content ?? '') }));
  const extra = lines.length - MAX_MESSAGES;
  if (extra > 0) lines.splice(MAX_MESSAGES / 2, extra, { role: '…', content: `${extra} messages left out` });
  return lines;
}

export function excerptOf(prompt: readonly Message[], answer: string, expected: unknown, reward?: number): Excerpt {
  return {
    prompt: linesOf(prompt),
    reply: linesOf([{ role: 'assistant', content: answer }]),
    expected: expected === undefined ? undefined : clipped(expected),
    reward,
  };
}

/** Each turn with what the model was told since its last. That holds even where an agent rewrites its history. */
export function excerptOfRollout({ trajectories }: RolloutRecord, reward: number): Excerpt {
  const turns = trajectories.flatMap(({ name, steps }) =>
    steps.map((step) => ({ ...step, role: trajectories.length > 1 ? name : 'assistant' })),
  );
  const reply = turns.flatMap(({ messages, text, role }, turn) => [
    ...(turn === 0 ? [] : messages.slice(messages.findLastIndex((message) => message.role === 'assistant') + 1)),
    { role, content: text },
  ]);
  return { prompt: linesOf(turns[0]?.messages ?? []), reply: linesOf(reply), reward };
}
