import type { ResolvedRef } from '../../core/modules.js';
import { anyNumber, isRecord, matching, parseOptions, whole, z } from '../../core/options.js';
import type { RandomState } from '../../core/random.js';
import { type Device, deviceSchema } from '../../engine/index.js';
import { type AlgorithmBase, spreadRate } from '../algorithm/definition.js';
import {
  type Hyperparameters,
  isTunable,
  parseHyperparameters,
  parseRanges,
  type SearchRange,
} from '../algorithm/hyperparameters.js';

/** The part of a member's state that evolution works on, whatever the member learns with. */
export interface BaseState {
  algorithm: string;
  /** The seed of the population that it descends from. */
  seed: number;
  id: number;
  parent: number | null;
  /** The latest selection made it as a copy, and did not keep it as it was. */
  copied: boolean;
  /** What the latest round of mutation did to it. */
  mutation: string;
  /** Its latest fitnesses, the newest last, going back through its ancestors. */
  fitnesses: number[];
  steps: number;
  random: RandomState;
  hp: Hyperparameters;
  /** The hyperparameters that the user gave a value or a range. */
  chosen: { hp: string[]; search: string[] };
  search: Record<string, SearchRange>;
}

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
});

/** A stored member's hyperparameters, checked against its algorithm. Those added since take their defaults. */
export function storedHyperparameters(state: BaseState, algorithm: AlgorithmBase): Hyperparameters {
  const { name, hyperparameters, defaults } = algorithm;
  if (state.algorithm !== name) throw new Error(`it was made by the algorithm ${state.algorithm}, not by ${name}`);
  parseRanges(`it does not fit ${name}`, hyperparameters, state.search);
  return { ...defaults, ...parseHyperparameters(`it does not fit ${name}`, 'hp', hyperparameters, state.hp) };
}

/** An algorithm, and how another thread can load it if it can. */
export interface Source<A> {
  algorithm: A;
  ref?: ResolvedRef;
}

export interface LearnOptions {
  /** Where this call learns. The agent goes there and comes back. Default `'cpu'`. */
  device?: Device;
}

const learnSchema = z.strictObject({ device: deviceSchema });

export function learningDevice(options: LearnOptions | undefined): Device {
  return options === undefined ? 'cpu' : parseOptions('learn', learnSchema, options).device;
}

export const cloneSchema = z.strictObject({ mutation: z.string().optional(), hp: z.unknown().default({}) });

/** What selection, mutation and the generation loop know of a member: an `Agent` or an `LlmAgent`. */
export abstract class Member<Hp = Hyperparameters> {
  /** @internal */
  abstract readonly source: Source<AlgorithmBase<Hp>>;

  /** @internal Selection asks that the mutation after it leave this member alone. A copy doesn't inherit that. */
  skipsMutation = false;

  /** @internal */
  abstract get state(): BaseState;

  get algorithm(): AlgorithmBase<Hp> {
    return this.source.algorithm;
  }

  /** Read only: `clone({ hp })` gives an agent with other values. */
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

  /** The id of the member that it was copied from. */
  get parent(): number | null {
    return this.state.parent;
  }

  /** What the latest round of mutation did to it. */
  get mutation(): string {
    return this.state.mutation;
  }

  /** The steps that it and its ancestors have learned from. */
  get steps(): number {
    return this.state.steps;
  }

  /** An independent copy, optionally with other hyperparameters. `mutation` names the change in logs. */
  abstract clone(changes?: { hp?: Partial<Hp> & { lr?: number }; mutation?: string }): Member<Hp>;

  abstract save(path: string | URL): Promise<void>;

  /** @internal An agent of the same kind, with a copy of `state`. */
  abstract copy(state: BaseState): this;

  /** @internal Checks that stored data is the state of a member like this one. */
  abstract restore(data: unknown): BaseState;

  /** @internal Throws unless `other`, which has the same algorithm, can be in one population with this. */
  abstract assertLike(label: string, other: this): void;

  /** @internal The size of what a member like this one trains. */
  abstract measure(state: BaseState): { hidden: Record<string, number[]>; parameters: number };

  /** What `console.log` shows, in place of every weight. */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return { algorithm: this.algorithm.name, id: this.id, steps: this.steps, hp: this.hp };
  }

  /** @internal A copy with the changes that `clone` takes. */
  protected changed({ hp, mutation }: z.output<typeof cloneSchema>): this {
    const { hyperparameters: schema, definition } = this.algorithm;
    const state = { ...this.state, hp: { ...this.state.hp }, chosen: structuredClone(this.state.chosen) };
    for (const [name, value] of Object.entries(
      parseHyperparameters('clone', 'hp', schema, spreadRate(definition, hp)),
    )) {
      if (value !== state.hp[name] && !isTunable(schema[name]))
        throw new TypeError(`clone: hp.${name} is fixed once an agent is made`);
      state.hp[name] = value;
      if (!state.chosen.hp.includes(name)) state.chosen.hp.push(name);
    }
    return this.copy({ ...state, mutation: mutation ?? state.mutation });
  }
}

/** By shape and not by class, since a user's module may have loaded its own copy of the package. */
export function isMember(value: unknown): value is Member {
  return isRecord(value) && isRecord(value.source) && isRecord(value.state);
}

/** It checks only for members. That they are of the kind `A` is for the caller to check, by their algorithm. */
export function populationOf<A extends Member>(): z.ZodType<A[]> {
  return z.array(matching<A>('an agent', isMember)).min(1);
}

export const populationSchema = populationOf<Member>();
