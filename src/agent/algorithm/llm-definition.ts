import type { Tensor } from '../../engine/index.js';
import type { LoadedAlgorithm } from '../member/member.js';
import type { AlgorithmBase, LossResult } from './definition.js';
import type {
  HyperparameterSchema,
  Hyperparameters,
  HyperparameterValues,
  TracedHyperparameters,
} from './hyperparameters.js';
import { LLM_HYPERPARAMETERS, type LlmKind } from './llm-hyperparameters.js';

/**
 * The sequences of a micro-batch, as a language-model loss gets them. Each tensor is [rows, length], covers only the
 * tokens that the model is trained on, and is padded with zeros.
 */
export interface TokenBatch {
  /** Each token's log-probability under the model that is being trained. */
  readonly logProbs: Tensor;
  /** The reference policy's log-probabilities. Undefined unless the algorithm's `usesReference` returns true. */
  readonly referenceLogProbs: Tensor | undefined;
  /** 1 for a token, 0 for padding. */
  readonly mask: Tensor;
}

/**
 * A loss sees one micro-batch at a time. These functions give the micro-batch's share of a mean over the whole
 * minibatch, so a loss that is built on them has the same gradient however the minibatch is split.
 */
interface Averages {
  /** Averages [rows, length] over the tokens. */
  tokenMean(values: Tensor): Tensor;
  /** Averages [rows] over the sequences or pairs. */
  rowMean(values: Tensor): Tensor;
}

type ReasoningBatch<Column extends string = string> = TokenBatch &
  Averages & {
    /** The log-probabilities at the time when the tokens were sampled. */
    readonly oldLogProbs: Tensor;
    /** The value head's estimate before each token. Undefined without `valueHead`. */
    readonly values: Tensor | undefined;
  } & Readonly<Record<Column, Tensor>>;

type PreferenceBatch = Pick<Averages, 'rowMean'> & {
  readonly chosen: TokenBatch;
  readonly rejected: TokenBatch;
};

/**
 * One rollout with its rewards, as a reasoning algorithm's `targets` gets it. `logProbs`, `referenceLogProbs` and
 * `values` have an entry for each token that the model generated.
 */
export interface ScoredRollout {
  /** Rollouts of the same task have the same group. */
  readonly group: string;
  /** The spans of tokens that share a reward: one for each turn, or with `credit: 'trajectory'` one for all turns. */
  readonly steps: readonly { readonly length: number; readonly reward: number; readonly return: number }[];
  readonly logProbs: readonly number[];
  readonly referenceLogProbs: readonly number[] | undefined;
  readonly values: readonly number[] | undefined;
}

export type LlmSchemaOf<K extends LlmKind, Own> = Omit<(typeof LLM_HYPERPARAMETERS)[K], keyof Own> & Own;

interface CommonLlmDefinition<K extends LlmKind, Own, Batch> {
  name: string;
  kind: K;
  /** Pass `import.meta.url`, so that worker threads can load the algorithm from that module's exports. */
  module?: string | URL;
  /** The algorithm's own hyperparameters. They add to or replace the `SHARED_HYPERPARAMETERS` of its kind. */
  hyperparameters?: Own;
  /** Whether the loss needs `referenceLogProbs`, which cost a forward pass. Default: no. */
  usesReference?(hp: HyperparameterValues<LlmSchemaOf<K, Own>>): boolean;
  /** A scalar to minimise. Other scalars beside it are summed over the micro-batches, and logged. */
  loss(context: { batch: Batch; hp: TracedHyperparameters<LlmSchemaOf<K, Own>> }): Tensor | LossResult;
  /** Called with the means of a generation's logged values. A returned message is printed once, as a warning. */
  diagnose?(
    metrics: Readonly<Record<string, number>>,
    hp: HyperparameterValues<LlmSchemaOf<K, Own>>,
  ): string | undefined;
}

/** An algorithm that learns from the rewards of its own completions. */
export interface ReasoningDefinition<Own, Column extends string>
  extends CommonLlmDefinition<'llm-reasoning', Own, ReasoningBatch<NoInfer<Column>>> {
  /** Adds a linear value head to the last hidden state. */
  valueHead?: boolean;
  /**
   * Returns, for each rollout, named lists with a number per token, such as `advantages`. The loss finds them in its
   * batch. Return undefined for a rollout that has no gradient: it is then skipped, but still counts in the means.
   */
  targets(context: {
    rollouts: readonly ScoredRollout[];
    hp: HyperparameterValues<LlmSchemaOf<'llm-reasoning', Own>>;
  }): (Record<Column, readonly number[]> | undefined)[];
}

export type PreferenceDefinition<Own> = CommonLlmDefinition<'llm-preference', Own, PreferenceBatch>;
export type SftDefinition<Own> = CommonLlmDefinition<'llm-sft', Own, TokenBatch & Averages>;

/** @internal A checked definition of any language-model kind, without its type parameters. */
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

/** @internal */
export function isLlmSource(source: LoadedAlgorithm<AlgorithmBase>): source is LoadedAlgorithm<LlmAlgorithm> {
  return isLlmKind(source.algorithm.kind);
}
