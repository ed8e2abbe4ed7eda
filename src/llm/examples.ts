// The batches that a language model learns from, and how each kind becomes sequences with values for each token.

import { isFlatGroup } from '../agent/algorithm/helpers.js';
import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { LlmDefinition, ScoredRollout } from '../agent/algorithm/llm-definition.js';
import { isRecord, matching, parseOptions, z } from '../core/options.js';
import { show } from '../core/text.js';
import type { ModelConfig } from './model/data.js';
import type { Sequence } from './packing.js';
import type { TokenScores } from './scoring.js';

/** One turn of the model, as token ids. Only `completion` carries loss. */
export interface Turn {
  /** All the tokens that the model saw before the completion. */
  prompt: readonly number[];
  completion: readonly number[];
  /** The log-probability of each token of the completion. If they are left out, they are computed. */
  logProbs?: readonly number[];
  /** Like `logProbs`, under the model with the adapter off. */
  referenceLogProbs?: readonly number[];
  /** @internal For SFT on a whole conversation: 0 for each token of the completion that is not the assistant's. */
  lossMask?: readonly number[];
}

/** A rollout of one or more turns. Rollouts of the same task have the same `group`. */
export interface RewardedTurns {
  group: string | number;
  turns: readonly (Turn & { reward: number })[];
}

interface PreferencePair {
  chosen: Turn;
  rejected: Turn;
}

/** Rollouts for GRPO and its relatives, pairs for DPO, or single turns for SFT. */
export type LlmBatch = readonly RewardedTurns[] | readonly PreferencePair[] | readonly Turn[];

/** @internal */
export interface TrainingSequence extends Sequence {
  /** Each column has one number for each completion token. */
  columns: Record<string, readonly number[] | undefined>;
}

/** @internal One rollout, pair or response. */
export interface Example {
  group: string;
  sequences: TrainingSequence[];
  /** A skipped example has no gradient, and only counts in the denominators of the means. */
  skipped?: boolean;
}

/** @internal Scores sequences, given in groups, with the adapter on or off. */
export type Scorer = (groups: Sequence[][], withAdapter: boolean) => Promise<TokenScores[]>;

/** @internal */
export function tokensSchema({ vocabulary, context }: ModelConfig): z.ZodType<readonly number[], readonly number[]> {
  return matching(
    `a list of 1 to ${context} token ids below ${vocabulary}`,
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.length <= context &&
      value.every((id) => Number.isInteger(id) && id >= 0 && id < vocabulary),
  );
}

function turnSchema(config: ModelConfig) {
  const perToken = z.array(z.number()).optional();
  return z
    .object({
      prompt: tokensSchema(config),
      completion: tokensSchema(config),
      logProbs: perToken,
      referenceLogProbs: perToken,
    })
    .refine(({ prompt, completion }) => prompt.length + completion.length <= config.context, {
      error: `is longer than the model's context of ${config.context} tokens`,
    })
    .refine(
      ({ completion, logProbs = completion, referenceLogProbs = completion }) =>
        logProbs.length === completion.length && referenceLogProbs.length === completion.length,
      { error: 'must have one log-probability for each token of its completion' },
    );
}

/** Of one value for each token of a completion, those of the tokens that carry loss. */
function withLoss({ lossMask }: Turn, values: readonly number[]): readonly number[] {
  return lossMask ? values.filter((_, i) => lossMask[i]) : values;
}

/**
 * @internal Joins turns into sequences. A turn whose prompt continues the previous turn joins that turn's sequence, and
 * any other turn starts a new one.
 */
export function sequencesOf(turns: readonly Turn[]): TrainingSequence[] {
  const runs: Turn[][] = [];
  for (const turn of turns) {
    const last = runs.at(-1)?.at(-1);
    const continues = last && [...last.prompt, ...last.completion].every((token, i) => token === turn.prompt[i]);
    if (continues) runs[runs.length - 1].push(turn);
    else runs.push([turn]);
  }
  return runs.map((run) => {
    const { prompt, completion } = run[run.length - 1];
    const joined = (name: 'logProbs' | 'referenceLogProbs') =>
      run.every((turn) => turn[name]) ? run.flatMap((turn) => withLoss(turn, turn[name] ?? [])) : undefined;
    return {
      tokens: [...prompt, ...completion],
      completionPositions: run.flatMap((turn) =>
        withLoss(
          turn,
          turn.completion.map((_, i) => turn.prompt.length + i),
        ),
      ),
      columns: { oldLogProbs: joined('logProbs'), referenceLogProbs: joined('referenceLogProbs') },
    };
  });
}

/** Groups items by their `group`, in the order in which the groups first appear. */
export function byGroup<T extends { group: string | number }>(items: readonly T[]): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = String(item.group);
    if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
  }
  return [...groups.values()];
}

/** Computes a column for the sequences that lack it. With the adapter on, it computes their values too. */
async function fillColumn(
  examples: readonly Example[],
  column: string,
  withAdapter: boolean,
  scorer: Scorer,
): Promise<void> {
  const groups = byGroup(examples).map((group) =>
    group.flatMap(({ sequences }) => sequences).filter(({ columns }) => !columns[column]),
  );
  const scores = await scorer(groups, withAdapter);
  for (const [i, { columns }] of groups.flat().entries()) {
    columns[withAdapter ? 'oldLogProbs' : column] ??= scores[i].logProbs;
    if (withAdapter) columns.values = scores[i].values;
  }
}

/** A rollout's steps, with discounted returns: one for each turn if `credit` is `'turn'`, or else one in all. */
function stepsOf({ turns }: RewardedTurns, { gamma, credit }: Hyperparameters): ScoredRollout['steps'] {
  const steps = turns.map(({ completion, reward }) => ({ length: completion.length, reward, return: reward }));
  for (let i = steps.length - 2; i >= 0; i--) steps[i].return += (gamma as number) * steps[i + 1].return;
  if (credit === 'turn') return steps;
  return [
    {
      length: steps.reduce((total, { length }) => total + length, 0),
      reward: steps[0].return,
      return: steps[0].return,
    },
  ];
}

const RESERVED_COLUMNS = ['logProbs', 'oldLogProbs', 'referenceLogProbs', 'values', 'mask', 'tokenMean', 'rowMean'];

/** Splits the columns that the algorithm's `targets` gave for a rollout among the rollout's sequences. */
function addTargets(name: string, example: Example, targets: unknown): void {
  example.skipped = targets === undefined;
  const length = example.sequences.reduce((total, { completionPositions }) => total + completionPositions.length, 0);
  for (const [column, values] of Object.entries(isRecord(targets) ? targets : {})) {
    if (RESERVED_COLUMNS.includes(column))
      throw new TypeError(`${name}.targets(): the batch has its own ${column}. Choose another name`);
    if (!Array.isArray(values) || values.length !== length)
      throw new TypeError(
        `${name}.targets(): ${column} must have a number for each of ${length} tokens, got ${show(values)}`,
      );
    const rest = [...values];
    for (const { completionPositions, columns } of example.sequences)
      columns[column] = rest.splice(0, completionPositions.length);
  }
}

/** @internal Checks a batch, and computes everything that stays the same while the algorithm learns from it. */
export async function examplesOf(
  definition: LlmDefinition,
  hp: Hyperparameters,
  config: ModelConfig,
  given: unknown,
  scorer: Scorer,
): Promise<{ examples: Example[]; metrics: Record<string, number> }> {
  const parse = <Item extends z.ZodType>(item: Item) =>
    parseOptions('learn', z.object({ batch: z.array(item).min(1) }), { batch: given }).batch;
  const turn = turnSchema(config);
  const withReference = async (examples: Example[]): Promise<Example[]> => {
    if (definition.usesReference?.(hp)) await fillColumn(examples, 'referenceLogProbs', false, scorer);
    else
      for (const { sequences } of examples) for (const { columns } of sequences) columns.referenceLogProbs = undefined;
    return examples;
  };
  if (definition.kind !== 'llm-reasoning') {
    const units =
      definition.kind === 'llm-sft'
        ? parse(turn.safeExtend({ lossMask: z.array(z.number()).optional() })).map((single) => [single])
        : parse(z.object({ chosen: turn, rejected: turn })).map(({ chosen, rejected }) => [chosen, rejected]);
    const examples = units.map((turns, i) => ({
      group: String(i),
      sequences: turns.flatMap((one) => sequencesOf([{ ...one, logProbs: undefined }])),
    }));
    return { examples: await withReference(examples), metrics: {} };
  }

  const batch = parse(
    z.object({
      group: z.union([z.string(), z.number()]),
      turns: z.array(turn.safeExtend({ reward: z.number() })).min(1),
    }),
  );
  const examples = await withReference(
    batch.map(({ group, turns }) => ({ group: String(group), sequences: sequencesOf(turns) })),
  );
  await fillColumn(examples, definition.valueHead ? 'values' : 'oldLogProbs', true, scorer);
  const rollouts = examples.map(({ group, sequences }, i): ScoredRollout => {
    const joined = (name: string) =>
      sequences[0].columns[name] && sequences.flatMap(({ columns }) => columns[name] ?? []);
    return {
      group,
      steps: stepsOf(batch[i], hp),
      logProbs: joined('oldLogProbs') ?? [],
      referenceLogProbs: joined('referenceLogProbs'),
      values: joined('values'),
    };
  });
  const targets = definition.targets?.({ rollouts, hp });
  if (!Array.isArray(targets) || targets.length !== rollouts.length)
    throw new TypeError(
      `${definition.name}.targets() must return an entry for each of ${rollouts.length} rollouts, got ${show(targets)}`,
    );
  for (const [i, example] of examples.entries()) addTargets(definition.name, example, targets[i]);

  const groups = byGroup(rollouts);
  const metrics = {
    flatGroups: groups.filter(isFlatGroup).length / groups.length,
    segments: examples.reduce((total, { sequences }) => total + sequences.length, 0) / examples.length,
  };
  return { examples, metrics };
}
