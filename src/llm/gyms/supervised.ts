// The gyms whose answers are given: pairs for DPO, and responses for SFT.

import { parseOptions } from '../../core/options.js';
import { mean, sum } from '../../core/statistics.js';
import { type Row, rowsOf } from '../../data/text/dataset.js';
import type { Turn } from '../examples.js';
import type { Policy } from '../learner.js';
import type { Message } from '../model/tokenizer.js';
import { completionText, conversationSchema, isConversation, promptTokens } from '../prompts.js';
import { DataLoader } from './data-loader.js';
import { EXCERPTS, type Excerpt, excerptOf } from './excerpts.js';
import type { Gym, GymRecipe, GymSession, GymSettings, PreparedGym } from './gym.js';
import { contextOf, type GymOptions, gymSchema } from './options.js';
import { assertUsesRow, conversationOf, textOf } from './template.js';

export interface SupervisedGymOptions extends GymOptions<object> {
  /** Messages in which `{prompt}` or any other column is filled in. Default: the prompt as the user's message. */
  conversationTemplate?: readonly Message[];
}

const schema = gymSchema.extend({ conversationTemplate: conversationSchema.optional() });

/** These algorithms have no `maxNewTokens` to go by. */
const SHOWN_TOKENS = 48;

/** Rows of a prompt and its answers, in the given columns. */
class AnsweredRows {
  private readonly options;
  /** What each item was made from. */
  private readonly sources = new WeakMap<Turn[], { row: Row; label: string }>();

  constructor(
    private readonly owner: 'PreferenceGym' | 'SftGym',
    private readonly answers: readonly string[],
    given: unknown,
  ) {
    const { trainDataset, testDataset, ...rest } = parseOptions(owner, schema, given);
    assertUsesRow(owner, rest.conversationTemplate, 'prompt');
    const columns = rest.conversationTemplate ? answers : ['prompt', ...answers];
    this.options = {
      ...rest,
      trainDataset: rowsOf(`${owner}: trainDataset`, trainDataset, columns),
      testDataset: rowsOf(`${owner}: testDataset`, testDataset, columns),
    };
  }

  recipe(): GymRecipe {
    return { type: this.owner, code: {}, data: this.options };
  }

  open(settings: GymSettings, lessonsOf: (policy: Policy, syllabus: DataLoader<Turn[]>) => GymSession): PreparedGym {
    const syllabus = this.syllabus(settings);
    return syllabus.course(({ policy }) => ({
      ...lessonsOf(policy, syllabus),
      sampleAnswers: () => this.demonstrate(policy, syllabus.test, settings),
    }));
  }

  /** Each item has a turn for each answer. */
  private syllabus(settings: GymSettings): DataLoader<Turn[]> {
    const { owner, options } = this;
    const { tokenizer, runtime } = settings.model;
    const context = contextOf(settings.model, options.maxContextLength);
    const end = tokenizer.endToken ?? runtime.model.config.endTokens[0];
    return new DataLoader<Turn[]>(owner, options, settings, (row: Row, label) => {
      const texts = this.answers.map((column) => {
        const value = row[column];
        // Datasets in chat form end with the answer.
        return isConversation(value) ? value[value.length - 1].content : textOf(owner, label, row, column);
      });
      if (new Set(texts).size < texts.length) return `${this.answers.join(' and ')} are the same`;
      const prompt = promptTokens(tokenizer, conversationOf(owner, label, row, 'prompt', options.conversationTemplate));
      const turns = texts.map((text) => ({ prompt, completion: tokenizer.encode(text).concat(end ?? []) }));
      const fits = turns.every(({ completion }) => prompt.length + completion.length <= context);
      this.sources.set(turns, { row, label });
      return fits ? turns : `they are longer than the context of ${context} tokens`;
    });
  }

  /** The start of the model's own answer to each of the first items, beside the answer that the row prefers. */
  private demonstrate(policy: Policy, items: readonly Turn[][], { model }: GymSettings): Promise<Excerpt[]> {
    const { owner, options } = this;
    const greedy = { minNewTokens: 0, temperature: 0, topK: 0, topP: 1, stop: [], seed: 'shown' };
    return Promise.all(
      items.slice(0, EXCERPTS).map(async (turns) => {
        const { row, label } = this.sources.get(turns) as { row: Row; label: string };
        const [{ prompt }] = turns;
        const maxNewTokens = Math.min(SHOWN_TOKENS, contextOf(model, options.maxContextLength) - prompt.length);
        const generated = await policy.generate({ ...greedy, prompt, maxNewTokens });
        const text = completionText(model.tokenizer, generated, []) + (generated.finish === 'end' ? '' : ' […]');
        const expected = row[this.answers[0]];
        return excerptOf(
          conversationOf(owner, label, row, 'prompt', options.conversationTemplate),
          text,
          isConversation(expected) ? expected[expected.length - 1].content : expected,
        );
      }),
    );
  }
}

/** The reference is the same for every member, so the first that needs a pair's log-probabilities leaves them on it. */
async function addReferences(policy: Policy, pairs: readonly Turn[][]): Promise<void> {
  const groups = pairs.filter(([chosen]) => !chosen.referenceLogProbs);
  const logProbs = await policy.logProbs({ groups, withAdapter: false });
  for (const [i, turn] of groups.flat().entries()) turn.referenceLogProbs = logProbs[i];
}

/** Rows of `{ prompt, chosen, rejected }`, for DPO. */
export class PreferenceGym implements Gym {
  readonly kind = 'llm-preference';
  private readonly rows: AnsweredRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new AnsweredRows('PreferenceGym', ['chosen', 'rejected'], options);
  }

  /** @internal */
  recipe(): GymRecipe {
    return this.rows.recipe();
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    return this.rows.open(settings, (policy, syllabus) => ({
      async batch(iteration) {
        const pairs = syllabus.batch(iteration);
        await addReferences(policy, pairs);
        return { batch: pairs.map(([chosen, rejected]) => ({ chosen, rejected })), metrics: {} };
      },
      async evaluate() {
        await addReferences(policy, syllabus.test);
        const logProbs = await policy.logProbs({ groups: syllabus.test, withAdapter: true });
        const gains = syllabus.test
          .flat()
          .map(({ referenceLogProbs = [] }, i) => sum(logProbs[i]) - sum(referenceLogProbs));
        const margins = syllabus.test.map((_, i) => gains[2 * i] - gains[2 * i + 1]);
        // Not the loss or the margin, whose scale each member's beta sets. A tie counts half.
        const accuracy = mean(margins.map((margin) => (Math.sign(margin) + 1) / 2));
        return { fitness: accuracy, metrics: { accuracy, evalMargin: mean(margins) }, samples: [] };
      },
    }));
  }
}

/** Rows of `{ prompt, response }`, for SFT. */
export class SftGym implements Gym {
  readonly kind = 'llm-sft';
  private readonly rows: AnsweredRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new AnsweredRows('SftGym', ['response'], options);
  }

  /** @internal */
  recipe(): GymRecipe {
    return this.rows.recipe();
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    return this.rows.open(settings, (policy, syllabus) => ({
      batch: async (iteration) => ({ batch: syllabus.batch(iteration).flat(), metrics: {} }),
      async evaluate() {
        const fitness = mean((await policy.logProbs({ groups: syllabus.test, withAdapter: true })).flat());
        return { fitness, metrics: { perplexity: Math.exp(-fitness) }, samples: [] };
      },
    }));
  }
}
