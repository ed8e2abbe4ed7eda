// Numeric hyperparameters that follow a schedule over a run.
import { isPlainObject, parseOptions, z } from '../../core/options.js';
import {
  type Hyperparameter,
  type HyperparameterSchema,
  type Hyperparameters,
  isTunable,
  type NumberHyperparameter,
  numberSchema,
  parseHyperparameters,
} from './hyperparameters.js';

/** A value that moves from `from` at the start of a run to `to` at its end. */
export interface HyperparameterSchedule {
  from: number;
  to: number;
  /** Default `'linear'`. `'cosine'` is half a period, which is flat at both ends. */
  shape?: 'linear' | 'cosine';
  /** The share of the run in which the value first rises in a line from 0 to `from`. Default 0. */
  warmup?: number;
}

/** Values for some of the hyperparameters `Hp`, in which a number may be a schedule. */
export type Scheduled<Hp> = {
  [Name in keyof Hp]?: Hp[Name] | (number extends Hp[Name] ? HyperparameterSchedule : never);
};

/** @internal */
export type Schedules = Record<string, HyperparameterSchedule>;

/** @internal `value` is the schema of the two ends. */
export function scheduleSchemaOf(value: z.ZodNumber) {
  return z.strictObject({
    from: value,
    to: value,
    shape: z.enum(['linear', 'cosine']).optional(),
    warmup: z.number().min(0).lt(1).optional(),
  });
}

/** @internal Checks schedules against the hyperparameters that they are for. */
export function parseSchedules(owner: string, option: string, schema: HyperparameterSchema, given: object): Schedules {
  const schemaFor = (entry: Hyperparameter | undefined): z.ZodType =>
    entry && isTunable(entry)
      ? scheduleSchemaOf(numberSchema(entry))
      : z.never({ error: 'cannot follow a schedule: only numbers that decide no shape can' });
  const shape = Object.fromEntries(Object.keys(given).map((name) => [name, schemaFor(schema[name])]));
  return parseOptions(owner, z.object({ [option]: z.object(shape) }), { [option]: given })[option] as Schedules;
}

/** @internal Like `parseHyperparameters`, but a value may be a schedule. Its `from` is then among the `values`. */
export function parseScheduled(
  owner: string,
  option: string,
  schema: HyperparameterSchema,
  given: unknown,
): { values: Hyperparameters; schedules: Schedules } {
  if (!isPlainObject(given)) return { values: parseHyperparameters(owner, option, schema, given), schedules: {} };
  const sections = Object.entries(given).filter(([name, value]) => Object.hasOwn(schema, name) && isPlainObject(value));
  const schedules = parseSchedules(owner, option, schema, Object.fromEntries(sections));
  const starts = Object.fromEntries(Object.entries(schedules).map(([name, { from }]) => [name, from]));
  return { values: parseHyperparameters(owner, option, schema, { ...given, ...starts }), schedules };
}

/** @internal The value once the share `progress` of the run is over. */
export function scheduledValue(
  { from, to, shape, warmup = 0 }: HyperparameterSchedule,
  { min = 0, integer }: NumberHyperparameter,
  progress: number,
): number {
  const between = (a: number, b: number, share: number): number => {
    const value = Math.min(Math.max(a, b), Math.max(Math.min(a, b), (1 - share) * a + share * b));
    return integer ? Math.round(value) : value;
  };
  if (progress < warmup) return between(Math.max(0, min), from, progress / warmup);
  const share = Math.min(1, (progress - warmup) / (1 - warmup));
  return between(from, to, shape === 'cosine' ? (1 - Math.cos(Math.PI * share)) / 2 : share);
}

/** @internal The number that a checked value, which may be a schedule, has at the end of a run. */
export function lastValueOf(value: unknown): number | undefined {
  return (isPlainObject(value) ? value.to : value) as number | undefined;
}
