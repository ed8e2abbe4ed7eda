// The body of a request to `/v1/chat/completions`.
import { count, isPlainObject, isRecord, matching, parseOptions, seedSchema, z } from '../../core/options.js';
import { type ChatMessage, type FunctionCall, type Message, normalizeMessages } from '../model/messages.js';
import { ApiError, asBadRequest } from './errors.js';

const MAX_BODY_BYTES = 4 * 2 ** 20;
const ROLES = ['system', 'developer', 'user', 'assistant', 'tool'] as const;

export interface ChatRequest {
  messages: Message[];
  tools: readonly object[] | undefined;
  variables: Record<string, unknown> | undefined;
  /** Whether a call that the model writes is one that the client can run. */
  acceptsCall(call: FunctionCall): boolean;
  parallelCalls: boolean;
  choices: number;
  maxTokens: number | undefined;
  sampling: { temperature?: number; topP?: number; topK?: number };
  stop: string[];
  seed: number | undefined;
  stream: boolean;
  streamsUsage: boolean;
}

/** A field that is accepted only with the value at which it does nothing. */
function unsupported(neutral: string, isNeutral: (value: unknown) => boolean) {
  return z.unknown().refine(isNeutral, { error: `is not supported, except as ${neutral}` });
}
const zero = unsupported('0', (value) => value === 0);
const stopText = z.string().min(1).max(256);

const toolSchema = z.looseObject({
  type: z.literal('function'),
  function: z.looseObject({ name: z.string().min(1), strict: z.boolean().nullish() }),
});

const schema = z
  .strictObject({
    tools: z.array(toolSchema).max(128),
    tool_choice: z.enum(['auto', 'none'], { error: 'is not supported, except as "auto" or "none"' }),
    parallel_tool_calls: z.boolean(),
    chat_template_kwargs: matching<Record<string, unknown>>('an object', isPlainObject),
    n: count.max(16),
    max_tokens: count,
    max_completion_tokens: count,
    temperature: z.number().min(0).max(2),
    top_p: z.number().min(0).max(1),
    top_k: z.int().min(-1),
    stop: z.union([stopText, z.array(stopText).max(16)], { error: 'must be up to 16 strings of 1 to 256 characters' }),
    seed: seedSchema,
    stream: z.boolean(),
    stream_options: z.strictObject({ include_usage: z.boolean(), include_obfuscation: z.boolean() }).partial(),
    frequency_penalty: zero,
    presence_penalty: zero,
    top_logprobs: zero,
    logprobs: unsupported('false', (value) => value === false),
    logit_bias: unsupported('{}', (value) => isRecord(value) && Object.keys(value).length === 0),
    response_format: unsupported('{ type: "text" }', (value) => isRecord(value) && value.type === 'text'),
    modalities: unsupported('["text"]', (value) => String(value) === 'text'),
    // The server has one model, and stores and bills nothing, so these can't change an answer.
    model: z.string(),
    user: z.unknown(),
    metadata: z.unknown(),
    store: z.unknown(),
    service_tier: z.unknown(),
    safety_identifier: z.unknown(),
    prompt_cache_key: z.unknown(),
    prompt_cache_retention: z.unknown(),
  })
  .partial()
  .extend({
    messages: z
      .array(z.looseObject({ role: z.enum(ROLES) }))
      .min(1)
      .max(4096),
  });

async function readJson({ body, headers }: Request): Promise<unknown> {
  const tooLarge = (): ApiError => new ApiError(413, `the request is larger than ${MAX_BODY_BYTES / 2 ** 20} MiB`);
  let size = 0;
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  // A client that is still sending would see a broken connection, so a moderate excess is read before it is refused.
  if (Number(headers.get('content-length')) > 16 * MAX_BODY_BYTES) throw tooLarge();
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array<ArrayBuffer>>) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    if (size > 16 * MAX_BODY_BYTES) break;
  }
  if (size > MAX_BODY_BYTES) throw tooLarge();
  const bytes = await new Blob(chunks).arrayBuffer();
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    throw new ApiError(400, `the request's body is not valid JSON: ${(error as Error).message}`);
  }
}

/** `strict` promises a client arguments that fit the schema. A call that doesn't fit is left as text. */
function callCheckOf(tools: readonly z.output<typeof toolSchema>[]): ChatRequest['acceptsCall'] {
  const schemas = new Map(
    tools.map(({ function: { name, strict, parameters } }) => [
      name,
      strict && isRecord(parameters) ? z.fromJSONSchema(parameters) : z.unknown(),
    ]),
  );
  return (call) => schemas.get(call.name)?.safeParse(call.arguments).success ?? false;
}

export async function readChatRequest(request: Request): Promise<ChatRequest> {
  const body = await readJson(request);
  if (!isPlainObject(body)) throw new ApiError(400, "the request's body must be a JSON object");
  // Clients send null for a field that they leave unset.
  const given = Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
  const [issue] = schema.safeParse(given).error?.issues ?? [];
  const param = issue && (issue.code === 'unrecognized_keys' && issue.path.length === 0 ? issue.keys : issue.path)[0];
  const fields = asBadRequest(() => parseOptions('the request', schema, given), param?.toString());
  const tools = fields.tool_choice === 'none' ? [] : (fields.tools ?? []);
  return {
    messages: asBadRequest(() => normalizeMessages('the request', given.messages as ChatMessage[]), 'messages'),
    // The schema's copy has its keys in another order, which the model would see.
    tools: tools.length > 0 ? (given.tools as object[]) : undefined,
    variables: fields.chat_template_kwargs,
    acceptsCall: asBadRequest(() => callCheckOf(tools), 'tools'),
    parallelCalls: fields.parallel_tool_calls ?? true,
    choices: fields.n ?? 1,
    maxTokens: fields.max_completion_tokens ?? fields.max_tokens,
    sampling: { temperature: fields.temperature, topP: fields.top_p, topK: fields.top_k && Math.max(0, fields.top_k) },
    stop: [fields.stop ?? []].flat(),
    seed: fields.seed,
    stream: fields.stream ?? false,
    streamsUsage: fields.stream_options?.include_usage ?? false,
  };
}
