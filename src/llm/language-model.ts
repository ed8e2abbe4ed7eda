import { isRecord, matching, parseOptions, z } from '../core/options.js';
import { freshSeed } from '../core/random.js';
import { show } from '../core/text.js';
import type { Device } from '../engine/index.js';
import { KeyValueCache } from './cache.js';
import { Decoder, type Generated, type GenerationRequest, type GenerationWatch } from './decoder.js';
import { tokensSchema } from './examples.js';
import type { Adapter } from './lora.js';
import { type LoadModelOptions, modelFiles } from './model/files.js';
import type { Tokenizer } from './model/tokenizer.js';
import {
  type ChatPrompt,
  type Completion,
  completionText,
  type GenerateOptions,
  generateSchema,
  isPrompt,
  promptTokens,
} from './prompts.js';
import { Runtime } from './runtime.js';
import { emitted, Increments, wholeCharacters } from './streaming.js';
import { ROOT } from './tree.js';

/** How many tokens `logits` passes through the model at once. */
const LOGIT_BATCH_TOKENS = 64;

/** A pretrained model and its tokenizer. Its weights are frozen, and all agents and threads share one copy of them. */
export class LanguageModel {
  /** @internal */
  readonly runtime: Runtime;
  readonly tokenizer: Tokenizer;
  private readonly adapter: Adapter | undefined;
  private readonly maxNewTokens: number;

  /** @internal Given an adapter, the instance is an agent's view of the model, and generates with that adapter. */
  constructor(runtime: Runtime, tokenizer: Tokenizer, adapter?: Adapter, maxNewTokens = 256) {
    this.runtime = runtime;
    this.tokenizer = tokenizer;
    this.adapter = adapter;
    this.maxNewTokens = maxNewTokens;
  }

  /** The hub id, or the folder. */
  get name(): string {
    return this.runtime.model.name;
  }

  /** The most tokens that a prompt and its completion may have together. */
  get contextLength(): number {
    return this.runtime.model.config.context;
  }

  /** The answer to a prompt, or the answers to a list of them, which are generated as one batch. */
  generate(prompt: ChatPrompt, options?: GenerateOptions): Promise<string>;
  generate(prompts: readonly ChatPrompt[], options?: GenerateOptions): Promise<string[]>;
  async generate(given: ChatPrompt | readonly ChatPrompt[], options?: GenerateOptions): Promise<string | string[]> {
    const texts = (await this.complete(isPrompt(given) ? [given] : given, options)).map(({ text }) => text);
    return isPrompt(given) ? texts[0] : texts;
  }

  /** Like `generate`, with each completion's token ids, their log-probabilities, and why it ended. */
  async complete(prompts: readonly ChatPrompt[], options: GenerateOptions = {}): Promise<Completion[]> {
    const { requests, device, signal } = this.requestsOf(prompts, options);
    return Promise.all(
      requests.map(async (request) => {
        const generated = await this.decode(request, device, { signal });
        return {
          text: completionText(this.tokenizer, generated, request.stop),
          prompt: [...request.prompt],
          ...generated,
        };
      }),
    );
  }

  /** The answer to a prompt, piece by piece as it is generated. Leaving the loop ends the generation. */
  stream(prompt: ChatPrompt, options: GenerateOptions = {}): AsyncIterable<string> {
    return emitted(async (emit, left) => {
      const { requests, device, signal } = this.requestsOf([prompt], options);
      const increments = new Increments();
      const emitNew = (text: string): void => {
        const added = increments.next(text);
        if (added) emit(added);
      };
      const generated = await this.decode(requests[0], device, {
        signal: AbortSignal.any(signal ? [left, signal] : [left]),
        onTokens: (ids) => emitNew(wholeCharacters(this.tokenizer.decode(ids))),
      });
      emitNew(completionText(this.tokenizer, generated, requests[0].stop));
    });
  }

  /** @internal Adds one request to the batch that this model is generating. */
  decode(request: GenerationRequest, device: Device, watch: GenerationWatch): Promise<Generated> {
    return this.runtime.on(device, (runtime) => Decoder.of(runtime, this.adapter).generate(request, watch));
  }

  /** For each of the tokens, the logits of the token that follows it. */
  async logits(tokens: readonly number[]): Promise<Float32Array[]> {
    parseOptions('logits', z.object({ tokens: tokensSchema(this.runtime.model.config) }), { tokens });
    const cache = new KeyValueCache(this.runtime);
    cache.reset(this.adapter);
    const logits: Float32Array[] = [];
    for (let start = 0; start < tokens.length; start += LOGIT_BATCH_TOKENS) {
      await this.runtime.pause();
      const nodes = tokens
        .slice(start, start + LOGIT_BATCH_TOKENS)
        .map((token) =>
          cache.tree.add(ROOT + cache.tree.size, token, tokens.length > this.runtime.model.config.shortContext),
        );
      cache.compute();
      for (const row of await cache.logits(nodes)) logits.push(row.slice());
    }
    return logits;
  }

  /** What `console.log` shows, in place of every weight. */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    const { family, layers, width, vocabulary } = this.runtime.model.config;
    return { name: this.name, family, layers, width, vocabulary, contextLength: this.contextLength };
  }

  private requestsOf(prompts: readonly ChatPrompt[], options: GenerateOptions) {
    const {
      template,
      device,
      signal,
      seed = freshSeed(),
      maxNewTokens = this.maxNewTokens,
      ...rest
    } = parseOptions('generate', generateSchema, options);
    const filtered = rest.topK !== undefined || rest.topP !== undefined;
    const { temperature = Number(filtered), topK = 0, topP = 1, minNewTokens, stop, tools, templateVariables } = rest;
    if (minNewTokens > maxNewTokens)
      throw new RangeError(`generate: minNewTokens is ${minNewTokens}, above maxNewTokens, ${maxNewTokens}`);
    if (!Array.isArray(prompts) || !prompts.every(isPrompt))
      throw new TypeError(
        `generate: expected a string, a list of { role, content }, or a list of those, got ${show(prompts)}`,
      );
    if (!template && (tools || templateVariables))
      throw new TypeError('generate: tools and templateVariables need the template, but template is false');
    const settings = { maxNewTokens, minNewTokens, temperature, topK, topP, stop };
    const requests = prompts.map((prompt, i): GenerationRequest => {
      if (!template && typeof prompt !== 'string')
        throw new TypeError('generate: with template: false, a prompt must be a string');
      const tokens = template
        ? promptTokens(this.tokenizer, prompt, { tools, variables: templateVariables })
        : this.tokenizer.encode(String(prompt), { addSpecialTokens: true });
      if (tokens.length > 0 && tokens.length < this.contextLength)
        return { prompt: tokens, ...settings, seed: `${seed}/${i}` };
      throw new RangeError(
        `generate: prompt ${i} has ${tokens.length} tokens, but needs 1 to ${this.contextLength - 1} to fit the model's context`,
      );
    });
    return { requests, device, signal };
  }
}

/** @internal */
export const modelSchema = matching<LanguageModel>(
  'a model, from await loadModel()',
  (value) => isRecord(value) && isRecord(value.runtime),
);

/** Loads a model from the Hugging Face hub, by its id, or from a folder. */
export async function loadModel(source: string | URL, options?: LoadModelOptions): Promise<LanguageModel> {
  const runtime = new Runtime(await modelFiles.get().loadModelData(source, options));
  return new LanguageModel(runtime, await runtime.tokenizer());
}
