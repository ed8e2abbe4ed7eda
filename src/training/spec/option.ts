// How an option is declared. Its type, default, error, config keys and documentation all come from that declaration.
import type { AlgorithmBase } from '../../agent/algorithm/definition.js';
import type { z } from '../../core/options.js';

interface OptionKeys<TrainerKey> {
  /** The option's dotted key in a config file. */
  file?: string;
  /** AgileRL's keys for the option, where they differ from `file`. */
  aliases?: readonly string[];
  /** The option's dotted key in AgentTrainer's config. */
  trainer?: TrainerKey;
  /** Whether `finch resume` may change the option. */
  resumable?: boolean;
  /** Whether loggers and `config.json` are told the option's value. */
  recorded?: boolean;
}

/** An option that users give as an `Input`, and that a run reads as a `Value`. */
export interface Option<Input = unknown, Value = unknown, TrainerKey = string | undefined> {
  /** Never set. This field only carries the option's types. */
  readonly types?: { input: Input; value: Value; trainerKey: TrainerKey };
  /** @internal */
  readonly schema: z.ZodType;
  /** @internal */
  readonly keys: OptionKeys<string | undefined>;
}

export type OptionGroup = Record<string, Option>;

/** What users may give for a group of options. */
export type Inputs<Group extends OptionGroup> = { [Name in keyof Group]?: NonNullable<Group[Name]['types']>['input'] };

type AllValues<Group extends OptionGroup> = { [Name in keyof Group]: NonNullable<Group[Name]['types']>['value'] };

/** A group's checked values. An option that has a default is always there. */
export type Values<Group extends OptionGroup, All = AllValues<Group>> = Partial<All> & {
  [Name in keyof All as undefined extends All[Name] ? never : Name]: All[Name];
};

/** @internal Says whether an option applies to the runs of an algorithm. */
export type Scope = (
  algorithm: Pick<AlgorithmBase, 'kind'> & {
    definition: Partial<Pick<AlgorithmBase['definition'], 'module' | 'multiAgent'>>;
    /** Whether the members play a game against each other. */
    selfPlay?: boolean;
  },
) => boolean;

/** @internal */
export function option<Schema extends z.ZodType, const TrainerKey extends string | undefined = undefined>(
  schema: Schema,
  keys: OptionKeys<TrainerKey> = {},
): Option<z.input<Schema>, z.output<Schema>, NoInfer<TrainerKey>> {
  return { schema, keys };
}

/** @internal The fields of an object schema for a group. */
export function shapeOf(group: OptionGroup): Record<string, z.ZodType> {
  return Object.fromEntries(Object.entries(group).map(([name, { schema }]) => [name, schema]));
}
