// A ReasoningGym's rewards: their options, and how their values become one reward for each completion.
import { originOf } from '../../core/built-in.js';
import { codeSchema, loadFunction, type ModuleRef, type ResolvedRef, resolveRef } from '../../core/modules.js';
import { z } from '../../core/options.js';
import { type MaybePromise, mapConcurrently } from '../../core/promise.js';
import { mean } from '../../core/statistics.js';
import { messageOf, show } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { Generated } from '../decoder.js';
import { withTimeout } from '../timeout.js';
import { parseReward } from './rewards.js';

type Column<R, Name extends string> = R extends Record<Name, infer Value> ? Value : string;
type Question<R> = R extends Record<'question', infer Value> ? Value : Column<R, 'prompt'>;

/** Scores one completion. `answer` and `question` are the row's own values. True and false count as 1 and 0. */
export type RewardFunction<R = Row> = (
  completion: string,
  answer: Column<R, 'answer'>,
  question: Question<R>,
  row: R,
) => MaybePromise<number | boolean>;

interface CompletionDetails {
  /** The tokens that were generated, an end token included. */
  tokenCount: number;
  /** What ended the completion: an end token, a stop string, `maxNewTokens`, or the end of the context. */
  finish: Generated['finish'];
}

/** Null means that the reward does not apply to this completion. */
type RewardValue = number | boolean | null;

/** One of a `ReasoningGym`'s rewards. A completion's reward is the sum of their values, each times its weight. */
export type Reward<R = Row> = {
  /** The reward is logged as `reward.<name>`, and on held-out rows as `evalReward.<name>`. */
  name: string;
  /** Default 1. With 0, the reward is only logged. */
  weight?: number;
} & (
  | {
      group?: false;
      fn:
        | ((
            completion: string,
            answer: Column<R, 'answer'>,
            question: Question<R>,
            row: R,
            details: CompletionDetails,
          ) => MaybePromise<RewardValue>)
        | ModuleRef;
    }
  | {
      /** `fn` scores all the completions of a row at once. A held-out completion is paired with the reference's. */
      group: true;
      fn:
        | ((
            completions: string[],
            answer: Column<R, 'answer'>,
            question: Question<R>,
            row: R,
            details: CompletionDetails[],
          ) => MaybePromise<readonly RewardValue[]>)
        | ModuleRef;
    }
);

type AnyFunction = (...args: unknown[]) => unknown;

/** @internal */
export const rewardNameSchema = z.string().regex(/^[\w-]+$/, { error: 'must be letters, digits, _ and -' });

/** @internal */
export const rewardsSchema = z
  .array(
    z.strictObject({
      name: rewardNameSchema,
      fn: codeSchema<AnyFunction>(),
      weight: z.number().default(1),
      group: z.boolean().default(false),
    }),
  )
  .min(1)
  .refine((rewards) => new Set(rewards.map(({ name }) => name)).size === rewards.length, {
    error: 'must each have a name of their own',
  })
  .refine((rewards) => rewards.length === 0 || rewards.some(({ weight }) => weight !== 0), {
    error: 'must have a weight that is not 0',
  });

/** @internal A gym has one of these two options. */
export interface RewardCode {
  rewardFn?: AnyFunction | ModuleRef;
  rewards?: z.output<typeof rewardsSchema>;
}

/** @internal Checks that just one of the options is given, and that its modules exist. */
export function resolveRewards(owner: string, { rewardFn, rewards }: RewardCode): RewardCode {
  const resolve = (where: string, fn: AnyFunction | ModuleRef) =>
    typeof fn === 'function' ? fn : resolveRef(`${owner}: ${where}`, fn);
  if (rewardFn && !rewards) return { rewardFn: resolve('rewardFn', rewardFn) };
  if (rewards && !rewardFn)
    return { rewards: rewards.map((reward) => ({ ...reward, fn: resolve(`the reward ${reward.name}`, reward.fn) })) };
  throw new TypeError(`${owner}: give rewardFn or rewards${rewards ? ', not both' : ''}`);
}

/** @internal */
export function hasBuiltInReward({ rewardFn, rewards = [] }: RewardCode): boolean {
  return [rewardFn, ...rewards.map(({ fn }) => fn)].some((fn) => fn && originOf(fn));
}

/** @internal A completion as a reward sees it. */
export interface RewardInput extends CompletionDetails {
  text: string;
}

/** @internal The completions of one row. */
interface RewardGroup {
  row: Row;
  question: unknown;
  completions: readonly RewardInput[];
  /** A completion that only group rewards see, at `index` in their list. Its own value is dropped. */
  baseline?: { completion: RewardInput; index: number };
}

/** @internal `reward` is undefined if any of the rewards failed. `parts` has each one's value before weighting. */
export interface Rewarded {
  reward: number | undefined;
  parts: readonly (number | null)[];
  failure?: { error: unknown };
}

/** The name is undefined for `rewardFn`. */
interface LoadedReward {
  name: string | undefined;
  fn: AnyFunction;
  weight: number;
  group: boolean;
}

type RewardResult = number | null | { error: unknown };

const detailsOf = ({ tokenCount, finish }: RewardInput): CompletionDetails => ({ tokenCount, finish });
const parseValue = (value: unknown): number | null => (value === null ? null : parseReward(value));

/** The values that one call of a reward gives to `completions`. */
async function callReward(
  { name, fn, group }: LoadedReward,
  { row, question, baseline }: RewardGroup,
  completions: readonly RewardInput[],
): Promise<(number | null)[]> {
  const [first] = completions;
  // `rewardFn` gets no details, since a module's options come in their place.
  if (name === undefined) return [parseReward(await fn(first.text, row.answer, question, row))];
  if (!group) return [parseValue(await fn(first.text, row.answer, question, row, detailsOf(first)))];
  const shown = baseline ? completions.toSpliced(baseline.index, 0, baseline.completion) : completions;
  const texts = shown.map(({ text }) => text);
  const values = await fn(texts, row.answer, question, row, shown.map(detailsOf));
  if (!Array.isArray(values) || values.length !== shown.length)
    throw new TypeError(`a group reward must give a list of ${shown.length} values, got ${show(values)}`);
  return Array.from(values, parseValue).filter((_, i) => i !== baseline?.index);
}

/** An error whose message starts with the name of the reward that threw it, and whose stack is the original's. */
function namedError(name: string, cause: unknown): Error {
  const error = new Error(`${name}: ${messageOf(cause)}`, { cause });
  return cause instanceof Error && cause.stack ? Object.assign(error, { stack: cause.stack }) : error;
}

/** @internal Calls a gym's rewards, and adds up their values. */
export class WeightedRewards {
  private constructor(
    private readonly rewards: readonly LoadedReward[],
    private readonly limits: { timeout: number; concurrency: number },
  ) {}

  /** `code` comes from `resolveRewards`. */
  static async load({ rewardFn, rewards }: RewardCode, limits: WeightedRewards['limits']): Promise<WeightedRewards> {
    const loaded: LoadedReward[] = [];
    for (const { fn, ...rest } of rewards ?? [{ name: undefined, fn: rewardFn, weight: 1, group: false }])
      loaded.push({ ...rest, fn: typeof fn === 'function' ? fn : await loadFunction(fn as ResolvedRef) });
    return new WeightedRewards(loaded, limits);
  }

  get hasGroupReward(): boolean {
    return this.rewards.some(({ group }) => group);
  }

  /** The reward of each completion of each group. It throws only if the signal fires. */
  async score(groups: readonly RewardGroup[], signal: AbortSignal): Promise<Rewarded[][]> {
    const results = groups.map(({ completions }) => completions.map((): RewardResult[] => []));
    const calls = groups.flatMap(({ completions }, group) =>
      this.rewards.flatMap((reward, part) => {
        const all = [...completions.keys()];
        return (reward.group ? [all] : all.map((i) => [i])).map((indices) => ({ reward, part, group, indices }));
      }),
    );
    await mapConcurrently(calls, this.limits.concurrency, async ({ reward, part, group, indices }) => {
      const completions = indices.map((i) => groups[group].completions[i]);
      let values: RewardResult[];
      try {
        values = await withTimeout(this.limits.timeout, signal, () => callReward(reward, groups[group], completions));
      } catch (cause) {
        signal.throwIfAborted();
        values = indices.map(() => ({ error: reward.name === undefined ? cause : namedError(reward.name, cause) }));
      }
      for (const [at, i] of indices.entries()) results[group][i][part] = values[at];
    });
    return results.map((group) => group.map((parts) => this.total(parts)));
  }

  /** The mean of each named reward, as `<prefix>.<name>`, over the completions that it applies to and that count. */
  metrics(prefix: string, completions: readonly Rewarded[]): Record<string, number> {
    return Object.fromEntries(
      this.rewards.flatMap(({ name }, part) => {
        const values = completions.flatMap(({ parts }) => parts[part] ?? []);
        return name === undefined || values.length === 0 ? [] : [[`${prefix}.${name}`, mean(values)]];
      }),
    );
  }

  private total(results: readonly RewardResult[]): Rewarded {
    const failed = (error: unknown): Rewarded => ({ reward: undefined, parts: [], failure: { error } });
    const failure = results.find((result) => typeof result === 'object' && result !== null);
    if (failure) return failed(failure.error);
    const parts = results as (number | null)[];
    const terms = parts.flatMap((value, i) => (value === null ? [] : this.rewards[i].weight * value));
    if (terms.length === 0) return failed(new TypeError('every reward gave null'));
    const reward = terms.reduce((total, term) => total + term);
    return Number.isFinite(reward) ? { reward, parts } : failed(new RangeError(`the weighted sum is ${reward}`));
  }
}
