import { codeSchema, type ModuleRef } from '../../core/modules.js';
import { count, parseOptions, secondsSchema } from '../../core/options.js';
import { mean } from '../../core/statistics.js';
import { messageOf, show } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { Generated, GenerationRequest } from '../decoder.js';
import type { Policy } from '../learner.js';
import type { Message } from '../model/messages.js';
import { completionText, promptTokens, stopSchema } from '../prompts.js';
import { blankPrompt } from './blank-cells.js';
import { DataLoader } from './data-loader.js';
import { excerptOf, MAX_EXCERPTS } from './excerpts.js';
import { FailureCounter, FailureLog } from './failures.js';
import type { Gym, GymRecipe, GymSettings, PolicyHandle, PreparedGym } from './gym.js';
import { contextLimit, type GymOptions, gymSchema } from './options.js';
import { promptColumnOf, questionRows, warnOfMissingAnswers } from './question-rows.js';
import { accuracyMetric, type Sampling, samplingOf } from './rewards.js';
import { contextOf, restoreCells } from './row-shapes.js';
import { assertUsesRow, conversationOf } from './template.js';
import {
  hasBuiltInReward,
  type Reward,
  type Rewarded,
  type RewardFunction,
  type RewardInput,
  resolveRewards,
  rewardsSchema,
  WeightedRewards,
} from './weighted-rewards.js';

export interface ReasoningGymOptions<R = Row> extends GymOptions<R> {
  /** The reward, where there is just one. */
  rewardFn?: RewardFunction<NoInfer<R>> | ModuleRef;
  /** Named and weighted rewards, in place of `rewardFn`. */
  rewards?: readonly Reward<NoInfer<R>>[];
  /** Messages in which `{question}` or any other column is filled in. Default: the question as the user's message. */
  conversationTemplate?: readonly Message[];
  /** JSON schemas of the functions that the model may call, for rows with no `tools` of their own. */
  tools?: readonly object[];
  /** Variables for the chat template, such as Qwen3's `enable_thinking`. */
  templateVariables?: Record<string, unknown>;
  /** A completion ends with the first of these strings that appears. */
  stop?: string | readonly string[];
  /** Seconds that one call of a reward may take. Default 60. */
  rewardTimeout?: number;
  /** How many calls of rewards may be pending at once for one member. Default 64. */
  rewardConcurrency?: number;
}

const OWNER = 'ReasoningGym';

const schema = gymSchema.extend({
  rewardFn: codeSchema<(...args: unknown[]) => unknown>().optional(),
  rewards: rewardsSchema.optional(),
  stop: stopSchema,
  rewardTimeout: secondsSchema.default(60),
  rewardConcurrency: count.default(64),
});

interface Question {
  row: Row;
  label: string;
  prompt: number[];
}

type Answer = Generated & RewardInput & Rewarded;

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
    const { trainDataset, testDataset, rewardFn, rewards, ...rest } = parseOptions(OWNER, schema, options);
    assertUsesRow(OWNER, rest.conversationTemplate, 'question');
    const code = resolveRewards(OWNER, { rewardFn, rewards });
    // Each built-in reward compares a completion with the row's answer.
    const needs = { prompt: !rest.conversationTemplate, answer: hasBuiltInReward(code) };
    this.options = {
      ...rest,
      code,
      trainDataset: questionRows(`${OWNER}: trainDataset`, trainDataset, needs),
      testDataset: questionRows(`${OWNER}: testDataset`, testDataset, needs),
    };
  }

  /** @internal */
  recipe(): GymRecipe {
    const { code, ...data } = this.options;
    return { type: OWNER, code, data };
  }

  /** @internal */
  async open(settings: GymSettings): Promise<PreparedGym> {
    const { code, conversationTemplate, stop, rewardTimeout, rewardConcurrency, maxContextLength } = this.options;
    const { model, seed, maxReward } = settings;
    const scorer = await WeightedRewards.load(code, { timeout: rewardTimeout, concurrency: rewardConcurrency });
    const context = contextLimit(model, maxContextLength);
    const messagesFor = (row: Row, label: string) =>
      conversationOf(OWNER, label, row, promptColumnOf(row), conversationTemplate);
    const promptOf = (row: Row, label: string): number[] => {
      const where = `${OWNER}: in ${label}`;
      const messages = messagesFor(row, label);
      const { tools, templateVariables: variables } = this.options;
      const inputs = contextOf(where, restoreCells(row, [], conversationTemplate), conversationTemplate, {
        tools,
        variables,
      });
      try {
        return promptTokens(model.tokenizer, messages, inputs);
      } catch (cause) {
        throw new Error(`${where}, ${messageOf(cause)}`, { cause });
      }
    };
    const blanks = {
      reasonToSkip: (row: Row) => blankPrompt(row, promptColumnOf(row), conversationTemplate),
      watched: ['answer'],
    };
    const loader = new DataLoader<Question>(OWNER, this.options, settings, blanks, (row, label) => {
      const prompt = promptOf(row, label);
      return prompt.length < context
        ? { row, label, prompt }
        : `their prompts leave no room in the context of ${context} tokens`;
    });
    if (!settings.quiet) warnOfMissingAnswers(this.options);
    const log = new FailureLog(code.rewardFn ? 'rewardFn' : 'a reward');

    const requestFor = ({ prompt }: Question, sampling: Sampling, streamName: string): GenerationRequest => ({
      ...sampling,
      prompt,
      stop,
      maxNewTokens: Math.min(sampling.maxNewTokens, context - prompt.length),
      seed: streamName,
    });
    const withText = (answer: Generated): Generated & RewardInput => ({
      ...answer,
      text: completionText(model.tokenizer, answer, stop),
      tokenCount: answer.completion.length,
    });

    const knownReferenceAnswers = new Map<string, RewardInput[]>();
    /**
     * The reference policy's greedy answers to the held-out questions. A judge that ranks a member's answers among
     * themselves can't tell how good they are, so it compares them with these, which stay the same for a whole run.
     */
    async function referenceAnswers(policy: Policy, sampling: Sampling): Promise<RewardInput[]> {
      const key = JSON.stringify(sampling);
      const generate = async (question: Question) =>
        withText(await policy.generateReference(requestFor(question, sampling, 'reference')));
      const answers = knownReferenceAnswers.get(key) ?? (await Promise.all(loader.test.map(generate)));
      knownReferenceAnswers.set(key, answers);
      return answers;
    }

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
        questions.map((question, group) =>
          Promise.all(
            Array.from({ length: groupSize }, (_, i) =>
              policy.generate(requestFor(question, sampling, `${seed}/rollout/${id}/${iteration}/${group}/${i}`)),
            ),
          ),
        ),
      );
      const completions = generated.map((group) => group.map(withText));
      const baselines =
        iteration === undefined && scorer.hasGroupReward ? await referenceAnswers(policy, sampling) : [];
      const rewarded = await scorer.score(
        questions.map(({ row }, i) => ({
          row,
          question: row[promptColumnOf(row)],
          completions: completions[i],
          // The order alternates, since a judge may favour one position.
          baseline: baselines[i] && { completion: baselines[i], index: (i + 1) % 2 },
        })),
        signal,
      );
      const groups = completions.map((group, i) => group.map((answer, j) => ({ ...answer, ...rewarded[i][j] })));
      const rows = questions.map(({ label, row }, i) => ({
        label: `${label} (${show(row[promptColumnOf(row)] ?? row)})`,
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
            ...scorer.metrics('reward', groups.flat()),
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
              ...scorer.metrics('evalReward', answers),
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
                excerptOf(messagesFor(row, label), answers[i].text, row.answer ?? undefined, rewards[i]),
              ),
          };
        },
      };
    });
  }
}
