import { codeSchema, loadFunction, type ModuleRef, resolveRef } from '../../core/modules.js';
import { count, parseOptions, secondsSchema } from '../../core/options.js';
import { type MaybePromise, mapConcurrently } from '../../core/promise.js';
import { mean } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import { type Row, rowsOf } from '../../data/text/dataset.js';
import type { Generated } from '../decoder.js';
import type { Message } from '../model/tokenizer.js';
import { completionText, conversationSchema, promptTokens, stopSchema } from '../prompts.js';
import { withTimeout } from '../timeout.js';
import { blankPrompt } from './blank-cells.js';
import { DataLoader } from './data-loader.js';
import { excerptOf, MAX_EXCERPTS } from './excerpts.js';
import { FailureCounter, FailureLog } from './failures.js';
import type { Gym, GymRecipe, GymSettings, PolicyHandle, PreparedGym } from './gym.js';
import { contextLimit, type GymOptions, gymSchema } from './options.js';
import { accuracyMetric, parseReward, samplingOf } from './rewards.js';
import { assertUsesRow, conversationOf } from './template.js';

type Column<R, Name extends string> = R extends Record<Name, infer Value> ? Value : string;

/** Scores one completion. `answer` and `question` are the row's own values. True and false count as 1 and 0. */
export type RewardFunction<R = Row> = (
  completion: string,
  answer: Column<R, 'answer'>,
  question: Column<R, 'question'>,
  row: R,
) => MaybePromise<number | boolean>;

export interface ReasoningGymOptions<R = Row> extends GymOptions<R> {
  rewardFn: RewardFunction<NoInfer<R>> | ModuleRef;
  /** Messages in which `{question}` or any other column is filled in. Default: the question as the user's message. */
  conversationTemplate?: readonly Message[];
  /** A completion ends with the first of these strings that appears. */
  stop?: string | readonly string[];
  /** Seconds that `rewardFn` may take for one completion. Default 60. */
  rewardTimeout?: number;
  /** How many calls of `rewardFn` may be pending at once for one member. Default 64. */
  rewardConcurrency?: number;
}

const OWNER = 'ReasoningGym';

const schema = gymSchema.extend({
  rewardFn: codeSchema<RewardFunction>(),
  conversationTemplate: conversationSchema.optional(),
  stop: stopSchema,
  rewardTimeout: secondsSchema.default(60),
  rewardConcurrency: count.default(64),
});

interface Question {
  row: Row;
  label: string;
  prompt: number[];
}

/** `reward` is undefined if the reward function failed. */
type Answer = Generated & { text: string; reward: number | undefined; failure?: { error: unknown } };

function metricsOf(answers: readonly Answer[]): Record<string, number> {
  return {
    length: mean(answers.map(({ completion }) => completion.length)),
    truncated: mean(answers.map(({ finish }) => Number(finish === 'length' || finish === 'context'))),
    failed: mean(answers.map(({ reward }) => Number(reward === undefined))),
  };
}

/** Questions whose answers a function can score, for GRPO, LLMPPO and LLMREINFORCE. */
export class ReasoningGym<R extends object = Row> implements Gym {
  readonly kind = 'llm-reasoning';
  private readonly options;

  constructor(options: ReasoningGymOptions<R>) {
    const { trainDataset, testDataset, rewardFn, ...rest } = parseOptions(OWNER, schema, options);
    assertUsesRow(OWNER, rest.conversationTemplate, 'question');
    const columns = rest.conversationTemplate ? ['answer'] : ['question', 'answer'];
    this.options = {
      ...rest,
      rewardFn: typeof rewardFn === 'function' ? rewardFn : resolveRef(`${OWNER}: rewardFn`, rewardFn),
      trainDataset: rowsOf(`${OWNER}: trainDataset`, trainDataset, columns),
      testDataset: rowsOf(`${OWNER}: testDataset`, testDataset, columns),
    };
  }

  /** @internal */
  recipe(): GymRecipe {
    const { rewardFn, ...data } = this.options;
    return { type: OWNER, code: { rewardFn }, data };
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    const {
      rewardFn: given,
      conversationTemplate,
      stop,
      rewardTimeout,
      rewardConcurrency,
      maxContextLength,
    } = this.options;
    const { model, seed, maxReward } = settings;
    const rewardFn = typeof given === 'function' ? given : await loadFunction<RewardFunction>(given);
    const context = contextLimit(model, maxContextLength);
    const blanks = {
      reasonToSkip: (row: Row) => blankPrompt(row, 'question', conversationTemplate),
      watched: ['answer'],
    };
    const loader = new DataLoader<Question>(OWNER, this.options, settings, blanks, (row, label) => {
      const prompt = promptTokens(model.tokenizer, conversationOf(OWNER, label, row, 'question', conversationTemplate));
      return prompt.length < context
        ? { row, label, prompt }
        : `their prompts leave no room in the context of ${context} tokens`;
    });
    const log = new FailureLog('rewardFn');

    /**
     * Generates and rewards a group of answers for each question. Without an iteration this is evaluation, which
     * answers each question once, greedily.
     */
    async function answerAll(
      member: PolicyHandle,
      counter: FailureCounter,
      questions: Question[],
      iteration?: number,
    ): Promise<Answer[][]> {
      const { policy, id, hp, signal } = member;
      const sampling = samplingOf(hp, iteration !== undefined);
      const groupSize = iteration === undefined ? 1 : (hp.groupSize as number);
      const generated = await Promise.all(
        questions.map(({ prompt }, group) => {
          const request = {
            ...sampling,
            prompt,
            stop,
            maxNewTokens: Math.min(sampling.maxNewTokens, context - prompt.length),
          };
          return Promise.all(
            Array.from({ length: groupSize }, (_, i) =>
              policy.generate({ ...request, seed: `${seed}/rollout/${id}/${iteration}/${group}/${i}` }),
            ),
          );
        }),
      );
      const reward = async (answer: Generated, { row }: Question): Promise<Answer> => {
        const text = completionText(model.tokenizer, answer, stop);
        try {
          const value = await withTimeout(rewardTimeout, signal, () =>
            rewardFn(text, row.answer as string, row.question as string, row),
          );
          return { ...answer, text, reward: parseReward(value) };
        } catch (error) {
          signal.throwIfAborted();
          return { ...answer, text, reward: undefined, failure: { error } };
        }
      };
      const all = generated.flatMap((group, i) => group.map((answer) => ({ answer, question: questions[i] })));
      const answers = await mapConcurrently(all, rewardConcurrency, ({ answer, question }) => reward(answer, question));
      const groups = questions.map(() => answers.splice(0, groupSize));
      const rows = questions.map(({ label, row }, i) => ({
        label: `${label} (${show(row.question ?? row)})`,
        rollouts: groups[i],
      }));
      counter.add(rows, iteration === undefined);
      return groups;
    }

    return loader.preparedGym((member) => {
      const counter = new FailureCounter(log, member.failures);
      return {
        failures: counter.counts,
        async batch(iteration) {
          const questions = loader.batch(iteration);
          const groups = await answerAll(member, counter, questions, iteration);
          const batch = groups.flatMap((answers, group) =>
            answers.flatMap(({ completion, logProbs, reward }) =>
              reward === undefined
                ? []
                : { group, turns: [{ prompt: questions[group].prompt, completion, logProbs, reward }] },
            ),
          );
          const rewards = batch.map(({ turns }) => turns[0].reward);
          const rewardMetrics = rewards.length > 0 && {
            trainReturn: mean(rewards),
            ...accuracyMetric('trainAccuracy', rewards, maxReward),
          };
          return { batch, metrics: { ...rewardMetrics, ...metricsOf(groups.flat()) } };
        },
        async evaluate() {
          const answers = (await answerAll(member, counter, loader.test)).flat();
          const given = answers.map(({ reward }) => reward);
          const rewards = given.map((reward) => reward ?? counter.fallbackReward);
          const { length, truncated, failed } = metricsOf(answers);
          return {
            fitness: mean(rewards),
            metrics: {
              ...accuracyMetric('accuracy', given, maxReward),
              evalLength: length,
              evalTruncated: truncated,
              evalFailed: failed,
            },
            samples: answers.map(({ text }, i) => ({
              row: loader.test[i].row,
              completion: text,
              reward: rewards[i],
            })),
            excerpts: loader.test
              .slice(0, MAX_EXCERPTS)
              .map(({ row, label }, i) =>
                excerptOf(
                  conversationOf(OWNER, label, row, 'question', conversationTemplate),
                  answers[i].text,
                  row.answer,
                  rewards[i],
                ),
              ),
          };
        },
      };
    });
  }
}
