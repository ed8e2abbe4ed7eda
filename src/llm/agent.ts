import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { LlmAlgorithm } from '../agent/algorithm/llm-definition.js';
import {
  cloneSchema,
  isMember,
  type LearnOptions,
  type LoadedAlgorithm,
  learningDevice,
  Member,
} from '../agent/member/member.js';
import { matching, parseOptions, pathSchema, z } from '../core/options.js';
import { adapterFiles } from './adapter-files.js';
import type { LlmBatch } from './examples.js';
import { LanguageModel } from './language-model.js';
import { LlmLearner, type LlmState } from './learner.js';
import { loraOffsets } from './lora.js';
import type { ChatPrompt, Completion, GenerateOptions } from './prompts.js';
import { parseLlmState } from './stored-state.js';

const folderSchema = z.object({ folder: pathSchema });
const mergeSchema = z.strictObject({
  overwrite: z.boolean().optional(),
  dtype: z.enum(['float32', 'bfloat16']).default('float32'),
});

/** One member of a population that fine-tunes a language model: a LoRA adapter and its optimiser. */
export class LlmAgent<Hp = Hyperparameters> extends Member<Hp> {
  /** @internal */
  readonly source: LoadedAlgorithm<LlmAlgorithm<Hp>>;
  /** @internal */
  readonly learner: LlmLearner;
  /** The model with the adapter off. */
  readonly model: LanguageModel;

  /** @internal Takes ownership of `state`. */
  constructor(source: LoadedAlgorithm<LlmAlgorithm<Hp>>, model: LanguageModel, state: LlmState) {
    super();
    this.source = source;
    this.model = model;
    this.learner = new LlmLearner(model.runtime, source.algorithm.definition, state);
  }

  /** @internal */
  get state(): LlmState {
    return this.learner.state;
  }

  override get algorithm(): LlmAlgorithm<Hp> {
    return this.source.algorithm;
  }

  /** The answer to a prompt, or the answers to a list of them. Greedy unless the options say otherwise. */
  generate(prompt: ChatPrompt, options?: GenerateOptions): Promise<string>;
  generate(prompts: readonly ChatPrompt[], options?: GenerateOptions): Promise<string[]>;
  generate(given: ChatPrompt | readonly ChatPrompt[], options?: GenerateOptions): Promise<string | string[]> {
    return this.modelWithAdapter().generate(given as ChatPrompt, options);
  }

  /** Like `generate`, with each completion's token ids, their log-probabilities, and why it ended. */
  complete(prompts: readonly ChatPrompt[], options?: GenerateOptions): Promise<Completion[]> {
    return this.modelWithAdapter().complete(prompts, options);
  }

  /** The answer to a prompt, piece by piece as it is generated. Leaving the loop ends the generation. */
  stream(prompt: ChatPrompt, options?: GenerateOptions): AsyncIterable<string> {
    return this.modelWithAdapter().stream(prompt, options);
  }

  /** For each of the tokens, the logits of the token that follows it. */
  logits(tokens: readonly number[]): Promise<Float32Array[]> {
    return this.modelWithAdapter().logits(tokens);
  }

  /** Runs one training iteration on a batch. Resolves to the mean of each logged value, such as `loss`. */
  async learn(batch: LlmBatch, options?: LearnOptions): Promise<Record<string, number>> {
    return this.learner.learn(batch, learningDevice(options));
  }

  clone(changes: { hp?: Partial<Hp> & { lr?: number }; mutation?: string } = {}): LlmAgent<Hp> {
    return this.cloneWith(parseOptions('clone', cloneSchema, changes));
  }

  /** Writes a PEFT adapter folder, with one more file for the optimiser and the hyperparameters. */
  async save(folder: string | URL): Promise<void> {
    const target = parseOptions('save', folderSchema, { folder }).folder;
    await adapterFiles.get().saveAgentFolder(target, this.model.runtime.model, { ...this.state });
  }

  /**
   * Writes a plain model folder, with the adapter added into the weights. `overwrite` allows replacing a model. `dtype`
   * defaults to `'float32'`; `'bfloat16'` halves the size, and rounds each weight to 8 significant bits.
   */
  async merge(
    folder: string | URL,
    options: { overwrite?: boolean; dtype?: 'float32' | 'bfloat16' } = {},
  ): Promise<void> {
    const target = parseOptions('merge', folderSchema, { folder }).folder;
    const { overwrite, dtype } = parseOptions('merge', mergeSchema, options);
    if (!overwrite && adapterFiles.get().holdsModel(target))
      throw new Error(`merge: ${target} already holds a model. Choose another folder, or pass { overwrite: true }`);
    const { lora, weights } = this.learner.adapter;
    const { model } = this.model.runtime;
    const factors = weights.subarray(0, loraOffsets(model, lora).size);
    await adapterFiles.get().writeMerged(target, model, lora, factors, dtype);
  }

  /** @internal */
  copy({ adapter, ...rest }: LlmState): this {
    return new LlmAgent(this.source, this.model, { ...structuredClone(rest), adapter }) as this;
  }

  /** @internal */
  parseState(data: unknown): LlmState {
    const state = parseLlmState(data, this.algorithm as LlmAlgorithm, this.model.runtime.model);
    if (state.model.fingerprint !== this.state.model.fingerprint)
      throw new Error(
        `its members were trained on the model ${state.model.name}, whose weights differ from those of ${this.model.name}`,
      );
    return state;
  }

  /** @internal */
  assertCompatible(label: string, other: this): void {
    if (other.state.model.fingerprint !== this.state.model.fingerprint)
      throw new TypeError(`${label} has the model ${other.model.name}, but the others have ${this.model.name}`);
  }

  /** @internal */
  sizeOf({ adapter }: LlmState): { hidden: Record<string, number[]>; parameters: number } {
    return { hidden: {}, parameters: adapter.weights.length };
  }

  /** @internal */
  modelWithAdapter(): LanguageModel {
    const { runtime, tokenizer } = this.model;
    return new LanguageModel(runtime, tokenizer, this.learner.adapter, this.state.hp.maxNewTokens as number);
  }
}

/** @internal */
export const llmAgentSchema = matching<LlmAgent>(
  'a language-model agent',
  (value) => isMember(value) && 'model' in value,
);
