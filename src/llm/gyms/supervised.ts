// The gyms whose answers are given: pairs for DPO, and responses for SFT.

import { parseOptions } from '../../core/options.js';
import { mean, sum } from '../../core/statistics.js';
import { messageOf, toJson } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { Turn } from '../examples.js';
import type { Policy } from '../learner.js';
import type { Message } from '../model/tokenizer.js';
import { completionText } from '../prompts.js';
import { blankPrompt, isBlank } from './blank-cells.js';
import { DataLoader } from './data-loader.js';
import { type Excerpt, excerptOf, MAX_EXCERPTS, shownText } from './excerpts.js';
import type { Gym, GymRecipe, GymSession, GymSettings, PreparedGym } from './gym.js';
import { contextLimit, type GymOptions, gymSchema } from './options.js';
import {
  columnsOfShape,
  contentOf,
  contextOf,
  type RowContent,
  type SupervisedOwner,
  supervisedRows,
} from './row-shapes.js';
import { carriesLoss, turnsOf } from './row-tokens.js';
import { assertUsesRow } from './template.js';

export interface SupervisedGymOptions extends GymOptions<object> {
  /** Messages in which `{prompt}` or any other column is filled in. Default: the prompt as the user's message. */
  conversationTemplate?: readonly Message[];
  /** JSON schemas of the functions that the assistant may call, for rows with no `tools` of their own. */
  tools?: readonly object[];
  /** Variables for the chat template, such as Qwen3's `enable_thinking`. A row's `chat_template_kwargs` come first. */
  templateVariables?: Record<string, unknown>;
}

/** The length limit of a sample answer. DPO and SFT have no `maxNewTokens` to take it from. */
const SAMPLE_ANSWER_TOKENS = 48;

/** Why there is nothing to learn from a row, in words that complete "3 rows are left out, since …". */
function reasonToLeaveOut(content: RowContent): string | undefined {
  const { kind, prompt, answers } = content;
  if (answers.length > 1 && toJson(answers[0]) === toJson(answers[1])) return 'chosen and rejected are the same';
  if (answers.length > 1 && prompt.length === 0) return 'chosen and rejected start with no common prompt';
  if (kind === 'chat' && !answers.every((answer) => answer.some(carriesLoss)))
    return "they have no assistant's message to learn from";
  return undefined;
}

/** The prompt and the expected text that a report shows for a row: those of its first answer. */
function shownParts(content: RowContent): { prompt: Message[]; expected: unknown } {
  if (content.kind === 'plain')
    return { prompt: [{ role: 'text', content: content.prompt }], expected: content.answers[0] };
  if (content.kind === 'reply') return { prompt: content.prompt, expected: content.answers[0] };
  const [answer] = content.answers;
  const first = answer.findIndex(carriesLoss);
  return { prompt: [...content.prompt, ...answer.slice(0, first)], expected: shownText(answer[first]) };
}

/** What `PreferenceGym` and `SftGym` share: rows that become one turn for each of their answers. */
class SupervisedRows {
  private readonly options;
  /** What each item was made from. */
  private readonly sources = new WeakMap<Turn[], RowContent>();

  constructor(
    private readonly owner: SupervisedOwner,
    given: unknown,
  ) {
    const { trainDataset, testDataset, ...rest } = parseOptions(owner, gymSchema, given);
    assertUsesRow(owner, rest.conversationTemplate, 'prompt');
    this.options = {
      ...rest,
      trainDataset: supervisedRows(owner, 'trainDataset', trainDataset, rest.conversationTemplate),
      testDataset: supervisedRows(owner, 'testDataset', testDataset, rest.conversationTemplate),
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

  private createLoader(settings: GymSettings): DataLoader<Turn[]> {
    const { owner, options } = this;
    const { conversationTemplate: template, tools, templateVariables: variables } = options;
    const limit = contextLimit(settings.model, options.maxContextLength);
    const reasonToSkip = (row: Row): string | undefined => {
      const columns = columnsOfShape(owner, row, template);
      const blank = columns.find((name) => name !== 'prompt' && isBlank(row[name]));
      const ofPrompt = template || columns.includes('prompt') ? blankPrompt(row, 'prompt', template) : undefined;
      return ofPrompt ?? (blank === 'messages' ? 'their last message is blank' : blank && `their ${blank} is blank`);
    };
    const itemOf = (row: Row, label: string): Turn[] | string => {
      const content = contentOf(owner, label, row, template);
      const reason = reasonToLeaveOut(content);
      if (reason) return reason;
      const context = contextOf(`${owner}: in ${label}`, row, template, { tools, variables });
      let turns: Turn[];
      try {
        turns = turnsOf(settings.model, content, context);
      } catch (cause) {
        throw new Error(`${owner}: ${label} cannot be trained on: ${messageOf(cause)}`, { cause });
      }
      this.sources.set(turns, content);
      const fits = turns.every(({ prompt, completion }) => prompt.length + completion.length <= limit);
      return fits ? turns : `they are longer than the context of ${limit} tokens`;
    };
    return new DataLoader<Turn[]>(owner, options, settings, { reasonToSkip }, (row, label) => {
      try {
        return itemOf(row, label);
      } catch (error) {
        // A row with a blank cell is left out, whatever else is wrong with it.
        const reason = reasonToSkip(row);
        if (reason) return reason;
        throw error;
      }
    });
  }

  /** For each of the first items, the start of the model's own answer, beside the answer that the row prefers. */
  private sampleAnswers(policy: Policy, items: readonly Turn[][], { model }: GymSettings): Promise<Excerpt[]> {
    const greedy = { minNewTokens: 0, temperature: 0, topK: 0, topP: 1, stop: [], seed: 'shown' };
    return Promise.all(
      items.slice(0, MAX_EXCERPTS).map(async (turns) => {
        const [{ prompt }] = turns;
        const maxNewTokens = Math.min(
          SAMPLE_ANSWER_TOKENS,
          contextLimit(model, this.options.maxContextLength) - prompt.length,
        );
        const generated = await policy.generate({ ...greedy, prompt, maxNewTokens });
        const text = completionText(model.tokenizer, generated, []) + (generated.finish === 'end' ? '' : ' […]');
        const shown = shownParts(this.sources.get(turns) as RowContent);
        return excerptOf(shown.prompt, text, shown.expected);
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

/** Rows of `{ prompt, chosen, rejected }` for DPO. The prompt may be inside `chosen` and `rejected`. */
export class PreferenceGym implements Gym {
  readonly kind = 'llm-preference';
  private readonly rows: SupervisedRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new SupervisedRows('PreferenceGym', options);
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

/** Rows of `{ prompt, response }`, `{ prompt, completion }`, `{ messages }` or `{ text }`, for SFT. */
export class SftGym implements Gym {
  readonly kind = 'llm-sft';
  private readonly rows: SupervisedRows;

  constructor(options: SupervisedGymOptions) {
    this.rows = new SupervisedRows('SftGym', options);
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
