// What a model's text means to a client: its reasoning, its content and its tool calls.
import { sha256 } from '../../core/platform.js';
import type { Generated } from '../decoder.js';
import { CALL_OPEN, splitCalls, splitReasoning, THINK_CLOSE, THINK_OPEN } from '../model/tool-calls.js';
import { beforeMarkers, wholeCharacters } from '../streaming.js';
import type { ChatRequest } from './request.js';

export interface Answer {
  reasoning: string;
  content: string;
  calls: { id: string; type: 'function'; function: { name: string; arguments: string } }[];
  finishReason: 'stop' | 'length' | 'tool_calls';
}

/** The start of what `finalAnswer` will give for any continuation of this text. */
export function answerSoFar(sampled: string, { stop, tools }: ChatRequest): Pick<Answer, 'reasoning' | 'content'> {
  const text = beforeMarkers(wholeCharacters(sampled), stop, { isFinal: false });
  if (THINK_OPEN.startsWith(text.trimStart())) return { reasoning: '', content: '' };
  const isReasoning = text.trimStart().startsWith(THINK_OPEN) && !text.includes(THINK_CLOSE);
  const { reasoning, rest } = splitReasoning(
    isReasoning ? beforeMarkers(text, [THINK_CLOSE], { isFinal: false }) : text,
  );
  if (!tools) return { reasoning, content: rest };
  // Bare JSON may turn out to be a call, and the space before a tagged call is dropped.
  const content = /^\s*[[{]/.test(rest) ? '' : beforeMarkers(rest, [CALL_OPEN], { isFinal: false }).trimEnd();
  return { reasoning, content };
}

/** `name` tells this answer from the others of its conversation, and gives its calls ids that repeat with the run. */
export function finalAnswer(sampled: string, finish: Generated['finish'], request: ChatRequest, name: string): Answer {
  const { reasoning, rest } = splitReasoning(beforeMarkers(sampled, request.stop, { isFinal: true }));
  const { content, calls } = splitCalls(rest, request.acceptsCall);
  const idOf = (i: number): string => sha256.get()().update(`${name}/${i}`).digest('hex').slice(0, 24);
  const isCutOff = finish === 'length' || finish === 'context';
  return {
    reasoning,
    content,
    calls: calls.slice(0, request.parallelCalls ? undefined : 1).map((call, i) => ({
      id: `call_${idOf(i)}`,
      type: 'function',
      function: { name: call.name, arguments: JSON.stringify(call.arguments) },
    })),
    finishReason: isCutOff ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop',
  };
}
