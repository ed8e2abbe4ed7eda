import type { ResolvedRef } from '../../core/modules.js';
import { anyNumber, isRecord, matching, parseOptions, whole, z } from '../../core/options.js';
import type { RandomState } from '../../core/random.js';
import { type Device, deviceSchema } from '../../engine/index.js';
import { type AlgorithmBase, expandLearningRate } from '../algorithm/definition.js';
import { parseSchedules, type Schedules, scheduleSchemaOf } from '../algorithm/hp-schedule.js';
import {
  type Hyperparameters,
  isTunable,
  parseHyperparameters,
  parseRanges,
  type SearchRange,
} from '../algorithm/hyperparameters.js';

/** @internal The part of a member's state that evolution works on. `MemberState` and `LlmState` both extend it. */
export interface BaseState {
  algorithm: string;
  /** The seed of the population that the member descends from. */
  seed: number;
  id: number;
  parent: number | null;
  /** Whether the latest selection made the member as a copy, and did not just keep it. */
  copied: boolean;
  /** The name of the mutation that the member got in the latest round. */
  mutation: string;
  /** The latest fitnesses of the member and its ancestors, the newest last. */
  fitnesses: number[];
  steps: number;
  random: RandomState;
  hp: Hyperparameters;
  /** The names of the hyperparameters for which the user gave a value, and for which the user gave a range. */
  chosen: { hp: string[]; search: string[] };
  search: Record<string, SearchRange>;
  /** The hyperparameters that a run moves by a schedule. Absent if there are none. */
  schedules?: Schedules;
}

/** @internal */
export const baseStateSchema = z.object({
  algorithm: z.string(),
  seed: z.int(),
  id: whole,
  parent: whole.nullable(),
  copied: z.boolean(),
  mutation: z.string(),
  fitnesses: z.array(anyNumber),
  steps: whole,
  random: z.object({ c: z.number(), s0: z.number(), s1: z.number(), s2: z.number() }),
  hp: z.record(z.string(), z.union([anyNumber, z.boolean(), z.string()])),
  chosen: z.object({ hp: z.array(z.string()), search: z.array(z.string()) }),
  search: z.record(z.string(), z.looseObject({ min: z.number(), max: z.number() })),
  schedules: z.record(z.string(), scheduleSchemaOf(z.number())).optional(),
});

/**
 * @internal A stored member's hyperparameters, checked against its algorithm. Hyperparameters that the algorithm has
 * gained since the member was stored take their defaults.
 */
export function storedHyperparameters(state: BaseState, algorithm: AlgorithmBase): Hyperparameters {
  const { name, hyperparameters, defaults } = algorithm;
  if (state.algorithm !== name) throw new Error(`it was made by the algorithm ${state.algorithm}, not by ${name}`);
  parseRanges(`it does not fit ${name}`, hyperparameters, state.search);
  if (state.schedules) parseSchedules(`it does not fit ${name}`, 'hp', hyperparameters, state.schedules);
  return { ...defaults, ...parseHyperparameters(`it does not fit ${name}`, 'hp', hyperparameters, state.hp) };
}

/** @internal An algorithm, with the module reference that it was loaded from, if any. A worker can load that too. */
export interface LoadedAlgorithm<A> {
  algorithm: A;
  ref?: ResolvedRef;
}

export interface LearnOptions {
  /** The device on which this call learns. The weights are copied there, and back at the end. Default `'cpu'`. */
  device?: Device;
}

const learnSchema = z.strictObject({ device: deviceSchema });

/** @internal Checks the options of `learn`, and returns the device that they name. */
export function learningDevice(options: LearnOptions | undefined): Device {
  return options === undefined ? 'cpu' : parseOptions('learn', learnSchema, options).device;
}

/** @internal */
export const cloneSchema = z.strictObject({ mutation: z.string().optional(), hp: z.unknown().default({}) });

/** One member of a population. `Agent` and `LlmAgent` extend this with acting and learning. `_State` is unused. */
export abstract class Member<Hp = Hyperparameters, _State = unknown> {
  /** @internal */
  abstract readonly source: LoadedAlgorithm<AlgorithmBase<Hp>>;

  /**
   * @internal Set by a selection strategy, so that the next round of mutation skips this member. Copies don't inherit
   * it.
   */
  skipsMutation = false;

  /** @internal */
  abstract get state(): BaseState;

  get algorithm(): AlgorithmBase<Hp> {
    return this.source.algorithm;
  }

  /** The hyperparameters, read only. `clone({ hp })` gives a member with other values. */
  get hp(): Readonly<Hp> {
    return Object.freeze({ ...this.state.hp }) as Hp;
  }

  /** The ranges of the hyperparameters that evolution tunes. */
  get search(): Readonly<Record<string, SearchRange>> {
    return structuredClone(this.state.search);
  }

  /** Unique within a run. A copy made by selection gets a new one. */
  get id(): number {
    return this.state.id;
  }

  /** The id of the member that this one was copied from. Null for a member of the first population. */
  get parent(): number | null {
    return this.state.parent;
  }

  /** The name of the mutation that this member got in the latest round, or `'none'`. */
  get mutation(): string {
    return this.state.mutation;
  }

  /** How many steps this member and its ancestors have learned from. */
  get steps(): number {
    return this.state.steps;
  }

  /** An independent copy, optionally with other hyperparameters. `mutation` names the change in logs. */
  abstract clone(changes?: { hp?: Partial<Hp> & { lr?: number }; mutation?: string }): Member<Hp>;

  /** Writes the member to `path`, from where `loadAgent` can read it. */
  abstract save(path: string | URL): Promise<void>;

  /** @internal A member with the same algorithm and a copy of `state`. */
  abstract copy(state: BaseState): this;

  /** @internal Checks that stored data is the state of a member that is compatible with this one, and returns it. */
  abstract parseState(data: unknown): BaseState;

  /** @internal Throws unless `other`, which has the same algorithm, can be in one population with this. */
  abstract assertCompatible(label: string, other: this): void;

  /**
   * @internal The hidden layers' widths and the number of trained parameters, for the state of a member of this class.
   */
  abstract sizeOf(state: BaseState): { hidden: Record<string, number[]>; parameters: number };

  /** What `console.log` shows, in place of every weight. */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return { algorithm: this.algorithm.name, id: this.id, steps: this.steps, hp: this.hp };
  }

  /** @internal A copy with the changes that were passed to `clone`. */
  protected cloneWith({ hp, mutation }: z.output<typeof cloneSchema>): this {
    const { hyperparameters: schema, definition } = this.algorithm;
    const state = { ...this.state, hp: { ...this.state.hp }, chosen: structuredClone(this.state.chosen) };
    for (const [name, value] of Object.entries(
      parseHyperparameters('clone', 'hp', schema, expandLearningRate(definition, hp)),
    )) {
      if (value !== state.hp[name] && !isTunable(schema[name]))
        throw new TypeError(`clone: hp.${name} is fixed once an agent is made`);
      // A value that differs from the scheduled one ends the schedule, which would otherwise overwrite it.
      if (state.schedules && value !== state.hp[name])
        state.schedules = Object.fromEntries(Object.entries(state.schedules).filter(([other]) => other !== name));
      state.hp[name] = value;
      if (!state.chosen.hp.includes(name)) state.chosen.hp.push(name);
    }
    return this.copy({ ...state, mutation: mutation ?? state.mutation });
  }
}

/** @internal Checks fields and not `instanceof`, since a user's module may have loaded its own copy of the package. */
export function isMember(value: unknown): value is Member {
  return isRecord(value) && isRecord(value.source) && isRecord(value.state);
}

/** @internal */
export const populationSchema = z.array(matching<Member>('an agent', isMember)).min(1);
