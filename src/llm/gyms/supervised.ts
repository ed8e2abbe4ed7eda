// The gyms whose answers are given: pairs for DPO, and responses for SFT.

import { parseOptions } from '../../core/options.js';
import { mean, sum } from '../../core/statistics.js';
import { type Row, rowsOf } from '../../data/text/dataset.js';
import type { Turn } from '../examples.js';
import type { Policy } from '../learner.js';
import { isConversation } from '../model/messages.js';
import type { Message } from '../model/tokenizer.js';
import { completionText, conversationSchema, promptTokens } from '../prompts.js';
import { blankPrompt, isBlank } from './blank-cells.js';
import { DataLoader } from './data-loader.js';
import { type Excerpt, excerptOf, MAX_EXCERPTS } from './excerpts.js';
import type { Gym, GymRecipe, GymSession, GymSettings, PreparedGym } from './gym.js';
import { contextLimit, type GymOptions, gymSchema } from './options.js';
import { assertUsesRow, conversationOf, textOf } from './template.js';

export interface SupervisedGymOptions extends GymOptions<object> {
  /** Messages in which `{prompt}` or any other column is filled in. Default: the prompt as the user's message. */
  conversationTemplate?: readonly Message[];
}

const schema = gymSchema.extend({ conversationTemplate: conversationSchema.optional() });

/** The length limit of a sample answer. DPO and SFT have no `maxNewTokens` to take it from. */
const SAMPLE_ANSWER_TOKENS = 48;

/** What `PreferenceGym` and `SftGym` share: rows that have a prompt, and an answer in each of the given columns. */
class SupervisedRows {
  private readonly options;
  /** The row that each item was made from. */
  private readonly sources = new WeakMap<Turn[], { row: Row; label: string }>();

  constructor(
    private readonly owner: 'PreferenceGym' | 'SftGym',
    private readonly answerColumns: readonly string[],
    given: unknown,
  ) {
    const { trainDataset, testDataset, ...rest } = parseOptions(owner, schema, given);
    assertUsesRow(owner, rest.conversationTemplate, 'prompt');
    const columns = rest.conversationTemplate ? answerColumns : ['prompt', ...answerColumns];
    this.options = {
      ...rest,
      trainDataset: rowsOf(`${owner}: trainDataset`, trainDataset, columns),
      testDataset: rowsOf(`${owner}: testDataset`, testDataset, columns),
    };
  }

  recipe(): GymRecipe {
    return { type: this.owner, code: {}, data: this.options };
  }

  open(settings: GymSettings, sessionOf: (policy: Policy, loader: DataLoader<Turn[]>) => GymSession): PreparedGym {
    const loader = this.createLoader(settings);
    return loader.preparedGym(({ policy }) => ({
      ...sessionOf(policy, loader),
      sampleAnswers: () => this.sampleAnswers(policy, loader.test, settings),
    }));
  }

  /** Tokenises the rows. Each item has one turn for each answer column. */
  private createLoader(settings: GymSettings): DataLoader<Turn[]> {
    const { owner, options } = this;
    const { tokenizer, runtime } = settings.model;
    const context = contextLimit(settings.model, options.maxContextLength);
    const end = tokenizer.endToken ?? runtime.model.config.endTokens[0];
    const reasonToSkip = (row: Row): string | undefined => {
      const blank = this.answerColumns.find((column) => isBlank(row[column]));
      return blankPrompt(row, 'prompt', options.conversationTemplate) ?? (blank && `their ${blank} is blank`);
    };
    return new DataLoader<Turn[]>(owner, options, settings, { reasonToSkip }, (row: Row, label) => {
      const texts = this.answerColumns.map((column) => {
        const value = row[column];
        // Where a cell is a list of messages, the last message is the answer.
        return isConversation(value) ? String(value[value.length - 1].content) : textOf(owner, label, row, column);
      });
      if (new Set(texts).size < texts.length) return `${this.answerColumns.join(' and ')} are the same`;
      const prompt = promptTokens(tokenizer, conversationOf(owner, label, row, 'prompt', options.conversationTemplate));
      const turns = texts.map((text) => ({ prompt, completion: tokenizer.encode(text).concat(end ?? []) }));
      const fits = turns.every(({ completion }) => prompt.length + completion.length <= context);
      this.sources.set(turns, { row, label });
      return fits ? turns : `they are longer than the context of ${context} tokens`;
    });
  }

  /** For each of the first items, the start of the model's own answer, beside the answer that the row prefers. */
  private sampleAnswers(policy: Policy, items: readonly Turn[][], { model }: GymSettings): Promise<Excerpt[]> {
    const { owner, options } = this;
    const greedy = { minNewTokens: 0, temperature: 0, topK: 0, topP: 1, stop: [], seed: 'shown' };
    return Promise.all(
      items.slice(0, MAX_EXCERPTS).map(async (turns) => {
        const { row, label } = this.sources.get(turns) as { row: Row; label: string };
        const [{ prompt }] = turns;
        const maxNewTokens = Math.min(
          SAMPLE_ANSWER_TOKENS,
          contextLimit(model, options.maxContextLength) - prompt.length,
        );
        const generated = await policy.generate({ ...greedy, prompt, maxNewTokens });
        const text = completionText(model.tokenizer, generated, []) + (generated.finish === 'end' ? '' : ' […]');
        const expected = row[this.answerColumns[0]];
        return excerptOf(
          conversationOf(owner, label, row, 'prompt', options.conversationTemplate),
          text,
          isConversation(expected) ? expected[expected.length - 1].content : expected,
        );
      }),
    );
  }
}

/**
 * Stores the reference model's log-probabilities on the pairs that lack them. They are the same for every member, so
 * only the first member to see a pair computes them.
 */
async function cacheReferenceLogProbs(policy: Policy, pairs: readonly Turn[][]): Promise<void> {
  const groups = pairs.filter(([chosen]) => !chosen.referenceLogProbs);
  const logProbs = await policy.logProbs({ groups, withAdapter: false });
  for (const [i, turn] of groups.flat().entries()) turn.referenceLogProbs = logProbs[i];
}

/** Rows of `{ prompt, chosen, rejected }`, for DPO. */
export class PreferenceGym implements Gym {
  readonly kind = 'llm-preference';
  private readonly rows: SupervisedRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new SupervisedRows('PreferenceGym', ['chosen', 'rejected'], options);
  }

  /** @internal */
  recipe(): GymRecipe {
    return this.rows.recipe();
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    return this.rows.open(settings, (policy, loader) => ({
      async batch(iteration) {
        const pairs = loader.batch(iteration);
        await cacheReferenceLogProbs(policy, pairs);
        return { batch: pairs.map(([chosen, rejected]) => ({ chosen, rejected })), metrics: {} };
      },
      async evaluate() {
        await cacheReferenceLogProbs(policy, loader.test);
        const logProbs = await policy.logProbs({ groups: loader.test, withAdapter: true });
        const logRatios = loader.test
          .flat()
          .map(({ referenceLogProbs = [] }, i) => sum(logProbs[i]) - sum(referenceLogProbs));
        const margins = loader.test.map((_, i) => logRatios[2 * i] - logRatios[2 * i + 1]);
        // Fitness is accuracy, since each member's beta sets the scale of its loss and margin. A tie counts half.
        const accuracy = mean(margins.map((margin) => (Math.sign(margin) + 1) / 2));
        return { fitness: accuracy, metrics: { accuracy, evalMargin: mean(margins) }, samples: [] };
      },
    }));
  }
}

/** Rows of `{ prompt, response }`, for SFT. */
export class SftGym implements Gym {
  readonly kind = 'llm-sft';
  private readonly rows: SupervisedRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new SupervisedRows('SftGym', ['response'], options);
  }

  /** @internal */
  recipe(): GymRecipe {
    return this.rows.recipe();
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    return this.rows.open(settings, (policy, loader) => ({
      batch: async (iteration) => ({ batch: loader.batch(iteration).flat(), metrics: {} }),
      async evaluate() {
        const fitness = mean((await policy.logProbs({ groups: loader.test, withAdapter: true })).flat());
        return { fitness, metrics: { perplexity: Math.exp(-fitness) }, samples: [] };
      },
    }));
  }
}
