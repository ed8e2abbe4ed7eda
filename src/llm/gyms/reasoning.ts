import { codeSchema, loadFunction, type ModuleRef, resolveRef } from '../../core/modules.js';
import { count, parseOptions } from '../../core/options.js';
import { type MaybePromise, mapConcurrently } from '../../core/promise.js';
import { mean } from '../../core/statistics.js';
import { show } from '../../core/text.js';
import { type Row, rowsOf } from '../../data/text/dataset.js';
import type { Generated } from '../decoder.js';
import type { Message } from '../model/tokenizer.js';
import { completionText, conversationSchema, promptTokens, stopSchema } from '../prompts.js';
import { within } from '../timeout.js';
import { DataLoader } from './data-loader.js';
import { EXCERPTS, excerptOf } from './excerpts.js';
import { FailureLog, FailureTally, secondsSchema } from './failures.js';
import type { Gym, GymRecipe, GymSettings, PolicyHandle, PreparedGym } from './gym.js';
import { contextOf, type GymOptions, gymSchema } from './options.js';
import { accuracyOf, rewardOf, samplingOf } from './rewards.js';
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
  /** A completion ends with the first of these that appears. */
  stop?: string | readonly string[];
  /** Seconds that `rewardFn` may take for one completion. Default 60. */
  rewardTimeout?: number;
  /** Calls of `rewardFn` that one member may have open at once. Default 64. */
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
    const context = contextOf(model, maxContextLength);
    const syllabus = new DataLoader<Question>(OWNER, this.options, settings, (row, label) => {
      const prompt = promptTokens(model.tokenizer, conversationOf(OWNER, label, row, 'question', conversationTemplate));
      return prompt.length < context
        ? { row, label, prompt }
        : `their prompts leave no room in the context of ${context} tokens`;
    });
    const log = new FailureLog('rewardFn');

    /** Without an iteration, it answers each question once, greedily. */
    async function answerAll(
      student: PolicyHandle,
      tally: FailureTally,
      questions: Question[],
      iteration?: number,
    ): Promise<Answer[][]> {
      const { policy, id, hp, signal } = student;
      const sampling = samplingOf(hp, iteration !== undefined);
      const size = iteration === undefined ? 1 : (hp.groupSize as number);
      const generated = await Promise.all(
        questions.map(({ prompt }, group) => {
          const request = {
            ...sampling,
            prompt,
            stop,
            maxNewTokens: Math.min(sampling.maxNewTokens, context - prompt.length),
          };
          return Promise.all(
            Array.from({ length: size }, (_, i) =>
              policy.generate({ ...request, seed: `${seed}/rollout/${id}/${iteration}/${group}/${i}` }),
            ),
          );
        }),
      );
      const reward = async (one: Generated, { row }: Question): Promise<Answer> => {
        const text = completionText(model.tokenizer, one, stop);
        try {
          const value = await within(rewardTimeout, signal, () =>
            rewardFn(text, row.answer as string, row.question as string, row),
          );
          return { ...one, text, reward: rewardOf(value) };
        } catch (error) {
          signal.throwIfAborted();
          return { ...one, text, reward: undefined, failure: { error } };
        }
      };
      const all = generated.flatMap((group, i) => group.map((one) => ({ one, question: questions[i] })));
      const answers = await mapConcurrently(all, rewardConcurrency, ({ one, question }) => reward(one, question));
      const groups = questions.map(() => answers.splice(0, size));
      const rows = questions.map(({ label, row }, i) => ({
        label: `${label} (${show(row.question ?? row)})`,
        outcomes: groups[i],
      }));
      tally.add(rows, iteration === undefined);
      return groups;
    }

    return syllabus.course((student) => {
      const tally = new FailureTally(log, student.failures);
      return {
        failures: tally.counts,
        async batch(iteration) {
          const questions = syllabus.batch(iteration);
          const groups = await answerAll(student, tally, questions, iteration);
          const batch = groups.flatMap((answers, group) =>
            answers.flatMap(({ completion, logProbs, reward }) =>
              reward === undefined
                ? []
                : { group, turns: [{ prompt: questions[group].prompt, completion, logProbs, reward }] },
            ),
          );
          const rewards = batch.map(({ turns }) => turns[0].reward);
          const earned = rewards.length > 0 && {
            trainReturn: mean(rewards),
            ...accuracyOf('trainAccuracy', rewards, maxReward),
          };
          return { batch, metrics: { ...earned, ...metricsOf(groups.flat()) } };
        },
        async evaluate() {
          const answers = (await answerAll(student, tally, syllabus.test)).flat();
          const given = answers.map(({ reward }) => reward);
          const rewards = given.map((reward) => reward ?? tally.floor);
          const { length, truncated, failed } = metricsOf(answers);
          return {
            fitness: mean(rewards),
            metrics: {
              ...accuracyOf('accuracy', given, maxReward),
              evalLength: length,
              evalTruncated: truncated,
              evalFailed: failed,
            },
            samples: answers.map(({ text }, i) => ({
              row: syllabus.test[i].row,
              completion: text,
              reward: rewards[i],
            })),
            excerpts: syllabus.test
              .slice(0, EXCERPTS)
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
