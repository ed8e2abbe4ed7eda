// OpenAI's chat protocol, as a function from a `Request` to a `Response`. A backend supplies the model.
import { sum } from '../../core/statistics.js';
import type { Generated } from '../decoder.js';
import { emitted, Increments } from '../streaming.js';
import { type Answer, answerSoFar, finalAnswer } from './answer.js';
import { ApiError, errorBody, errorResponse } from './errors.js';
import { type ChatRequest, readChatRequest } from './request.js';

/** One sampled answer. `name` is the same whenever the same run or seed gives this answer. */
export interface Sample extends Pick<Generated, 'finish'> {
  text: string;
  name: string;
  promptTokens: number;
  completionTokens: number;
}

/** Samples one of a request's choices. It may report the text so far, and ends when the signal fires. */
export type Sampler = (choice: number, signal: AbortSignal, onText?: (text: string) => void) => Promise<Sample>;

export interface ChatBackend {
  readonly name: string;
  /** Throws an `ApiError` if the request can't be answered, so that a stream fails before its status is sent. */
  prepare(request: ChatRequest): Promise<Sampler>;
}

const now = (): number => Math.floor(Date.now() / 1000);

function headOf(object: string, model: string): object {
  return { id: `chatcmpl-${crypto.randomUUID()}`, object, created: now(), model };
}

function usageOf(samples: readonly Sample[]): object {
  const [prompt_tokens, completion_tokens] = [samples[0].promptTokens, sum(samples.map((s) => s.completionTokens))];
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
}

const choicesOf = ({ choices }: ChatRequest): number[] => Array.from({ length: choices }, (_, index) => index);

function messageOf({ reasoning, content, calls }: Answer): object {
  return {
    role: 'assistant',
    content: calls.length > 0 ? content || null : content,
    refusal: null,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

async function complete(request: ChatRequest, sampler: Sampler, model: string, signal: AbortSignal): Promise<Response> {
  const samples = await Promise.all(choicesOf(request).map((index) => sampler(index, signal)));
  const choices = samples.map(({ text, finish, name }, index) => {
    const answer = finalAnswer(text, finish, request, name);
    return { index, message: messageOf(answer), logprobs: null, finish_reason: answer.finishReason };
  });
  return Response.json({ ...headOf('chat.completion', model), choices, usage: usageOf(samples) });
}

/** The data of each server-sent event. */
function eventsOf(request: ChatRequest, sampler: Sampler, model: string, signal: AbortSignal): AsyncGenerator<string> {
  const head = headOf('chat.completion.chunk', model);
  return emitted(async (emit, left) => {
    const streamChoice = async (index: number): Promise<Sample> => {
      const send = (delta: object, finish_reason: string | null = null): void =>
        emit(JSON.stringify({ ...head, choices: [{ index, delta, logprobs: null, finish_reason }] }));
      const increments = { reasoning: new Increments(), content: new Increments() };
      const sendNew = (answer: Pick<Answer, 'reasoning' | 'content'>): void => {
        const reasoning = increments.reasoning.next(answer.reasoning);
        const content = increments.content.next(answer.content);
        if (reasoning) send({ reasoning_content: reasoning });
        if (content) send({ content });
      };
      send({ role: 'assistant', content: '' });
      const sample = await sampler(index, AbortSignal.any([signal, left]), (text) =>
        sendNew(answerSoFar(text, request)),
      );
      const answer = finalAnswer(sample.text, sample.finish, request, sample.name);
      sendNew(answer);
      for (const [at, call] of answer.calls.entries()) send({ tool_calls: [{ index: at, ...call }] });
      send({}, answer.finishReason);
      return sample;
    };
    try {
      const samples = await Promise.all(choicesOf(request).map(streamChoice));
      if (request.streamsUsage) emit(JSON.stringify({ ...head, choices: [], usage: usageOf(samples) }));
      emit('[DONE]');
    } catch (error) {
      emit(JSON.stringify(errorBody(error)));
    }
  });
}

function streamOf(events: AsyncGenerator<string>): Response {
  const utf8 = new TextEncoder();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await events.next();
      if (done) controller.close();
      else controller.enqueue(utf8.encode(`data: ${value}\n\n`));
    },
    cancel: () => void events.return(undefined),
  });
  return new Response(body, { headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' } });
}

async function route(request: Request, backend: ChatBackend): Promise<Response> {
  const { pathname } = new URL(request.url);
  const isChat = /\/chat\/completions\/?$/.test(pathname);
  const [isModels, id] = /\/models(?:\/(.+))?\/?$/.exec(pathname) ?? [];
  if (!isChat && !isModels) {
    const advice = pathname.endsWith('/responses') ? ". In the AI SDK, use the provider's chat(name)" : '';
    throw new ApiError(404, `there is no ${pathname}, only /v1/chat/completions and /v1/models${advice}`);
  }
  const method = isChat ? 'POST' : 'GET';
  if (request.method !== method) throw new ApiError(405, `${pathname} takes ${method}, not ${request.method}`);
  if (!isChat) {
    const model = { id: backend.name, object: 'model', created: now(), owned_by: 'finch' };
    return Response.json(id ? model : { object: 'list', data: [model] });
  }
  const chat = await readChatRequest(request);
  const sampler = await backend.prepare(chat);
  return chat.stream
    ? streamOf(eventsOf(chat, sampler, backend.name, request.signal))
    : complete(chat, sampler, backend.name, request.signal);
}

/** Answers a request. Any failure becomes a response with an error in OpenAI's shape. */
export function respond(request: Request, backend: ChatBackend): Promise<Response> {
  return route(request, backend).catch(errorResponse);
}
