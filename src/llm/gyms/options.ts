import { count, matching, z } from '../../core/options.js';
import type { LanguageModel } from '../language-model.js';

/** What every gym takes. */
export interface GymOptions<R> {
  trainDataset: Iterable<R>;
  /** Scores the members. */
  testDataset: Iterable<R>;
  /** Rows in an iteration. Default 8. */
  batchSize?: number;
  /** A limit on a prompt and its answer together, in tokens, below the model's own. */
  maxContextLength?: number;
}

const dataset = matching('an array of rows or a Dataset', (value) => value !== undefined);

export const gymSchema = z.strictObject({
  trainDataset: dataset,
  testDataset: dataset,
  batchSize: count.default(8),
  maxContextLength: count.optional(),
});

export function contextOf({ contextLength }: LanguageModel, maxContextLength = Infinity): number {
  return Math.min(contextLength, maxContextLength);
}
