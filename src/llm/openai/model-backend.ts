// The backend of `finch serve`: one model, whose requests are generated as one batch.
import { platform } from '../../core/platform.js';
import { freshSeed } from '../../core/random.js';
import type { Device } from '../../engine/index.js';
import type { LanguageModel } from '../language-model.js';
import { openReasoning } from '../model/tool-calls.js';
import { completionText, encodeChat } from '../prompts.js';
import type { ChatBackend, Sampler } from './api.js';
import { ApiError, asBadRequest } from './errors.js';
import type { ChatRequest } from './request.js';

interface ServingOptions {
  name: string;
  device: Device;
  /** The template variables of a request that does not give them. */
  variables?: Record<string, unknown>;
}

/** A text is counted in slices of this many characters, so that a huge one holds up no other request. */
const SLICE_LENGTH = 16_384;
/** Below this temperature, dividing the logits could overflow, and the likeliest token is all but certain. */
const GREEDY_BELOW = 1e-4;
/** How many answers may be generated or waiting at once. */
const MAX_PENDING = 1024;

export class ModelBackend implements ChatBackend {
  readonly name: string;
  private pending = 0;

  constructor(
    private readonly model: LanguageModel,
    private readonly options: ServingOptions,
  ) {
    this.name = options.name;
  }

  async prepare(request: ChatRequest): Promise<Sampler> {
    const { model, options } = this;
    const { tokenizer, contextLength } = model;
    const { messages, tools, stop, seed = freshSeed(), sampling } = request;
    if (this.pending >= MAX_PENDING) throw new ApiError(429, `the server already has ${MAX_PENDING} answers to make`);
    const variables = { ...options.variables, ...request.variables };
    const text = asBadRequest(() => tokenizer.chatPrompt(messages, { tools, variables }), 'messages');
    const prompt = await this.encode(text);
    const { maxTokens: maxNewTokens = contextLength - prompt.length } = request;
    if (prompt.length + Math.max(1, maxNewTokens) > contextLength)
      throw this.tooLong(
        `${prompt.length}${request.maxTokens ? `, and max_tokens asks for ${maxNewTokens} more` : ''}`,
      );
    if (prompt.length === 0) throw new ApiError(400, 'the messages give the model no token', { param: 'messages' });
    const { temperature = 1, topP = 1, topK = 0 } = sampling;
    const settings = { prompt, maxNewTokens, minNewTokens: 0, topP, topK, stop };
    const opening = openReasoning(text);
    return async (choice, signal, onText) => {
      const name = `${seed}/${choice}`;
      this.pending++;
      const generated = await model
        .decode(
          { ...settings, temperature: temperature < GREEDY_BELOW ? 0 : temperature, seed: name },
          options.device,
          {
            signal,
            onTokens: onText && ((ids) => onText(opening + tokenizer.decode(ids))),
          },
        )
        .finally(() => this.pending--);
      return {
        text: opening + completionText(tokenizer, generated, stop),
        finish: generated.finish,
        name: `${name}/${text}`,
        promptTokens: prompt.length,
        completionTokens: generated.completion.length,
      };
    };
  }

  private async encode(text: string): Promise<number[]> {
    const { tokenizer, contextLength } = this.model;
    for (let start = 0, tokens = 0; start + SLICE_LENGTH < text.length; start += SLICE_LENGTH) {
      tokens += tokenizer.encode(text.slice(start, start + SLICE_LENGTH)).length;
      // A cut through a word adds tokens, so the count has a margin.
      if (tokens > 1.1 * contextLength) throw this.tooLong('more than that');
      await platform.get().nextTurn();
    }
    return encodeChat(tokenizer, text);
  }

  private tooLong(amount: string): ApiError {
    const message = `the model's context is ${this.model.contextLength} tokens, but the messages have ${amount}`;
    return new ApiError(400, message, { code: 'context_length_exceeded', param: 'messages' });
  }
}
