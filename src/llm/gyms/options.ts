import { count, matching, z } from '../../core/options.js';
import type { LanguageModel } from '../language-model.js';
import { toolsSchema } from '../model/messages.js';
import { conversationSchema } from '../prompts.js';

/** The options that every gym takes. */
export interface GymOptions<R> {
  /** The rows to learn from. */
  trainDataset: Iterable<R>;
  /** The rows on which members are scored. */
  testDataset: Iterable<R>;
  /** Rows in an iteration. Default 8. */
  batchSize?: number;
  /** A limit on a prompt and its answer together, in tokens, below the model's own. */
  maxContextLength?: number;
}

const dataset = matching('an array of rows or a Dataset', (value) => value !== undefined);

/** @internal */
export const gymSchema = z.strictObject({
  trainDataset: dataset,
  testDataset: dataset,
  batchSize: count.default(8),
  maxContextLength: count.optional(),
  conversationTemplate: conversationSchema.optional(),
  tools: toolsSchema.optional(),
  templateVariables: z.record(z.string(), z.unknown()).optional(),
});

/** @internal The most tokens that a prompt and its answer may have together. */
export function contextLimit({ contextLength }: LanguageModel, maxContextLength = Infinity): number {
  return Math.min(contextLength, maxContextLength);
}
