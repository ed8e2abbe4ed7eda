// The hyperparameters and search ranges that a population starts from.
import { count, seedSchema, z } from '../../core/options.js';
import { freshSeed, stream } from '../../core/random.js';
import { foldName } from '../../core/text.js';
import { type AlgorithmBase, expandLearningRate } from '../algorithm/definition.js';
import { type HyperparameterSchedule, parseScheduled, type Scheduled } from '../algorithm/hp-schedule.js';
import {
  clampToRange,
  type Hyperparameters,
  isTunable,
  type NumberHyperparameter,
  parseHyperparameters,
  parseRanges,
  type SearchRange,
  sampleValue,
  widenRange,
} from '../algorithm/hyperparameters.js';
import type { BaseState } from './member.js';

export interface InitialMemberOptions<Hp = Hyperparameters> {
  /** The number of members. Default 4. */
  size?: number;
  /** Seeds the initial weights, and is the default seed of training. Default: a random seed. */
  seed?: number;
  /** Member 0's hyperparameters. One that is set here and has no range in `search` is fixed, for all members. A number may be a schedule, `{ from, to, shape, warmup }`, which all members follow. */
  hp?: Scheduled<Hp> & { lr?: number | HyperparameterSchedule };
  /**
   * The ranges in which evolution tunes hyperparameters. They add to or replace the algorithm's. A list gives the only
   * values to try. `false` tunes nothing.
   */
  search?: { [Name in keyof Hp | 'lr']?: SearchRange | readonly number[] } | false;
}

const OWNER = 'createPopulation';

/** @internal */
export const initialMembersSchema = z.strictObject({
  size: count.max(4096).default(4),
  seed: seedSchema.optional(),
  hp: z.unknown().default({}),
  search: z.unknown().default({}),
});

function assertInRange(owner: string, option: string, name: string, value: number, range: SearchRange): void {
  if (clampToRange(value, range) !== value) {
    const values = range.choices?.join(', ') ?? `${range.min} to ${range.max}`;
    throw new RangeError(`${owner}: ${option}.${name} is ${value}, outside its search range of ${values}`);
  }
}

/** @internal Member 0 gets the given hyperparameters. The other members sample the searched ones from their ranges. */
export function initialMembers(algorithm: AlgorithmBase, options: z.output<typeof initialMembersSchema>): BaseState[] {
  const { name, definition, hyperparameters, defaults } = algorithm;
  const { values: given, schedules } = parseScheduled(
    OWNER,
    'hp',
    hyperparameters,
    expandLearningRate(definition, options.hp),
  );
  const ranges =
    options.search === false ? {} : parseRanges(OWNER, hyperparameters, expandLearningRate(definition, options.search));
  const both = Object.keys(schedules).find((key) => key in ranges);
  if (both)
    throw new TypeError(`${OWNER}: hp.${both} has a schedule, so it can't be searched too. Remove one of the two`);
  const first = { ...defaults, ...given };
  const search: Record<string, SearchRange> = {};
  for (const [key, entry] of Object.entries(hyperparameters)) {
    if (!isTunable(entry) || options.search === false) continue;
    const range = ranges[key] ?? (key in given ? undefined : entry.search);
    if (!range) continue;
    if (key in given) assertInRange(OWNER, 'hp', key, given[key] as number, range);
    first[key] = clampToRange(first[key] as number, range);
    search[key] = range;
  }

  const seed = options.seed ?? freshSeed();
  return Array.from({ length: options.size }, (_, id) => {
    const hp = { ...first };
    for (const [key, range] of id === 0 ? [] : Object.entries(search)) {
      hp[key] = sampleValue(hyperparameters[key] as NumberHyperparameter, range, stream(seed, 'hp', id, key));
    }
    return {
      algorithm: name,
      seed,
      id,
      parent: null,
      copied: false,
      mutation: 'none',
      fitnesses: [],
      steps: 0,
      random: stream(seed, 'member', id).getState(),
      hp,
      chosen: { hp: Object.keys(given), search: Object.keys(ranges) },
      search: structuredClone(search),
      ...(Object.keys(schedules).length > 0 && { schedules: structuredClone(schedules) }),
    };
  });
}

/**
 * @internal Puts `initHp` in place of the defaults of the hyperparameters that `hp` left unset. Keys may be in any
 * case, as in AgileRL's `BATCH_SIZE`, and keys that name no hyperparameter are ignored.
 */
export function applyDefaults(
  owner: string,
  state: BaseState,
  { definition, hyperparameters }: AlgorithmBase,
  initHp: Record<string, unknown>,
  isNew: boolean,
): void {
  const names = new Map(['lr', ...Object.keys(hyperparameters)].map((name) => [foldName(name), name]));
  const known = Object.entries(initHp).flatMap(([key, value]) => {
    const name = names.get(foldName(key));
    return name && value !== null ? [[name, value]] : [];
  });
  for (const [name, value] of Object.entries(
    parseHyperparameters(owner, 'initHp', hyperparameters, expandLearningRate(definition, Object.fromEntries(known))),
  )) {
    if (state.chosen.hp.includes(name)) continue;
    const range = state.search[name];
    if (range) {
      if (state.chosen.search.includes(name)) assertInRange(owner, 'initHp', name, value as number, range);
      if (Number.isFinite(value)) state.search[name] = widenRange(range, value as number);
      // Only an untrained member 0 takes a searched value. The others sampled theirs, or evolution has tuned it.
      if (state.id !== 0 || !isNew) continue;
    }
    state.hp[name] = value;
  }
}
