import type { Tensor } from '../../engine/index.js';
import type { Source } from '../member/member.js';
import type { AlgorithmBase, LossResult } from './definition.js';
import type { HyperparameterSchema, Hyperparameters, TracedValuesOf, ValuesOf } from './hyperparameters.js';
import { LLM_HYPERPARAMETERS, type LlmKind } from './llm-hyperparameters.js';

/** Sequences in a micro-batch. Each tensor is [rows, length], holds only the model's own tokens, and is 0 beyond them. */
export interface TokenBatch {
  readonly logProbs: Tensor;
  /** Of the model with its adapter off. Undefined unless the algorithm's `usesReference` says true. */
  readonly referenceLogProbs: Tensor | undefined;
  /** 1 for a token, 0 for padding. */
  readonly mask: Tensor;
}

/**
 * A loss sees one micro-batch at a time. These give its share of a mean over the whole minibatch, so a loss that is
 * built on them has the same gradient however the minibatch is cut.
 */
interface Averages {
  /** Of [rows, length], over the tokens. */
  tokenMean(values: Tensor): Tensor;
  /** Of [rows], over the sequences or pairs. */
  rowMean(values: Tensor): Tensor;
}

type ReasoningBatch<Column extends string = string> = TokenBatch &
  Averages & {
    /** As they were when the tokens were sampled. */
    readonly oldLogProbs: Tensor;
    /** The value head's estimate before each token. Undefined without `valueHead`. */
    readonly values: Tensor | undefined;
  } & Readonly<Record<Column, Tensor>>;

type PreferenceBatch = Pick<Averages, 'rowMean'> & {
  readonly chosen: TokenBatch;
  readonly rejected: TokenBatch;
};

/** One rollout, before learning. The lists have an entry for each of the model's own tokens. */
export interface ScoredRollout {
  /** Rollouts of the same task have the same group. */
  readonly group: string;
  /** The runs of tokens that are rewarded as one: each turn, or with `credit: 'trajectory'` all of them together. */
  readonly steps: readonly { readonly length: number; readonly reward: number; readonly return: number }[];
  readonly logProbs: readonly number[];
  readonly referenceLogProbs: readonly number[] | undefined;
  readonly values: readonly number[] | undefined;
}

export type LlmSchemaOf<K extends LlmKind, Own> = Omit<(typeof LLM_HYPERPARAMETERS)[K], keyof Own> & Own;

interface CommonDefinition<K extends LlmKind, Own, Batch> {
  name: string;
  kind: K;
  /** `import.meta.url`. Given this, worker threads can load the algorithm from that module's exports. */
  module?: string | URL;
  /** Its own hyperparameters, beside or in place of those that every algorithm of its kind has. */
  hyperparameters?: Own;
  /** Whether the loss needs `referenceLogProbs`, which cost a forward pass. Default: no. */
  usesReference?(hp: ValuesOf<LlmSchemaOf<K, Own>>): boolean;
  /** A scalar to minimise. Other scalars beside it are summed over the micro-batches, and logged. */
  loss(context: { batch: Batch; hp: TracedValuesOf<LlmSchemaOf<K, Own>> }): Tensor | LossResult;
  /** Shown the means of a generation's logged values. A message that it returns is printed, once. */
  diagnose?(metrics: Readonly<Record<string, number>>, hp: ValuesOf<LlmSchemaOf<K, Own>>): string | undefined;
}

/** An algorithm that learns from the rewards of its own completions. */
export interface ReasoningDefinition<Own, Column extends string>
  extends CommonDefinition<'llm-reasoning', Own, ReasoningBatch<NoInfer<Column>>> {
  /** Adds a linear value head to the last hidden state. */
  valueHead?: boolean;
  /**
   * For each rollout, lists with a number per token, such as `advantages`. They come back in the batch. Undefined says
   * that a rollout has no gradient: it is then not computed, but still counts in the means.
   */
  targets(context: {
    rollouts: readonly ScoredRollout[];
    hp: ValuesOf<LlmSchemaOf<'llm-reasoning', Own>>;
  }): (Record<Column, readonly number[]> | undefined)[];
}

export type PreferenceDefinition<Own> = CommonDefinition<'llm-preference', Own, PreferenceBatch>;
export type SftDefinition<Own> = CommonDefinition<'llm-sft', Own, TokenBatch & Averages>;

/** A definition as the runtime sees it, with the names and types of its parts erased. */
export interface LlmDefinition {
  readonly name: string;
  readonly kind: LlmKind;
  readonly module?: string;
  readonly hyperparameters: HyperparameterSchema;
  readonly valueHead?: boolean;
  usesReference?(hp: Hyperparameters): boolean;
  targets?(context: { rollouts: readonly ScoredRollout[]; hp: Hyperparameters }): unknown;
  loss(context: { batch: unknown; hp: unknown }): unknown;
  diagnose?(metrics: Readonly<Record<string, number>>, hp: Hyperparameters): string | undefined;
}

/** An algorithm that fine-tunes a language model. */
export interface LlmAlgorithm<Hp = Hyperparameters> extends AlgorithmBase<Hp> {
  readonly kind: LlmKind;
  /** @internal */
  readonly definition: LlmDefinition;
}

export function isLlmKind(kind: unknown): kind is LlmKind {
  return Object.hasOwn(LLM_HYPERPARAMETERS, String(kind));
}

export function isLlmSource(source: Source<AlgorithmBase>): source is Source<LlmAlgorithm> {
  return isLlmKind(source.algorithm.kind);
}
