import { isRecord } from '../core/options.js';
import { show, suggest } from '../core/text.js';
import type { Info } from '../env/env.js';
import type { SpaceValue } from '../env/spaces.js';
import { assertColumn } from './columns.js';
import type { Transitions } from './store.js';

/** One step of one environment. */
export interface Transition {
  observation: SpaceValue;
  action: SpaceValue;
  reward: number;
  nextObservation: SpaceValue;
  terminated: boolean;
  truncated?: boolean;
  actionMask?: Info['actionMask'];
  nextActionMask?: Info['actionMask'];
}

const KEYS = [
  'observation',
  'action',
  'reward',
  'nextObservation',
  'terminated',
  'truncated',
  'actionMask',
  'nextActionMask',
];

/** Flattens a value to its numbers, in the order of a flat batch: a record's fields go by sorted key. */
function numbersOf(value: unknown, name: string): number[] {
  if (typeof value === 'number' || typeof value === 'boolean') return [Number(value)];
  if (!isRecord(value)) throw new TypeError(`memory.add: ${name} must be made of numbers, got ${show(value)}`);
  if (ArrayBuffer.isView(value)) return Array.from(value as unknown as ArrayLike<number>, Number);
  const parts = Array.isArray(value)
    ? value
    : Object.values(Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))));
  return parts.flatMap((part) => numbersOf(part, name));
}

function fromList(list: readonly unknown[]): Transitions {
  const rows = list.map((item) => {
    if (!isRecord(item)) throw new TypeError(`memory.add: expected a transition, got ${show(item)}`);
    if ('observations' in item) throw new TypeError('memory.add: add flat batches one at a time, not as a list');
    const unknown = Object.keys(item).find((key) => !KEYS.includes(key));
    if (unknown) throw new TypeError(`memory.add: unknown key "${unknown}". ${suggest(unknown, KEYS)}`);
    return { truncated: false, ...item } as Record<string, unknown>;
  });
  const column = (key: string, missing?: number[]): number[] => {
    const values = rows.map((row) => numbersOf(row[key] ?? missing, key));
    const mismatch = values.findIndex((value) => value.length !== values[0].length);
    if (mismatch >= 0)
      throw new RangeError(
        `memory.add: ${key} has ${values[mismatch].length} values in row ${mismatch}, and ${values[0].length} in row 0`,
      );
    return values.flat();
  };
  const masks = (key: string): Float32Array | undefined => {
    const given = rows.find((row) => row[key]);
    return given && Float32Array.from(column(key, numbersOf(given[key], key).fill(1)));
  };
  return {
    observations: Float32Array.from(column('observation')),
    actions: Float32Array.from(column('action')),
    rewards: Float32Array.from(column('reward')),
    nextObservations: Float32Array.from(column('nextObservation')),
    terminated: Uint8Array.from(column('terminated')),
    truncated: Uint8Array.from(column('truncated', [0])),
    actionMasks: masks('actionMask'),
    nextActionMasks: masks('nextActionMask'),
  };
}

/** Checks and flattens what `memory.add` was given. `stride` is how many rows back a row's previous step was added. */
export function parseTransitions(given: unknown): { transitions: Transitions; stride: number } {
  if (given instanceof Promise)
    throw new TypeError('memory.add: got a promise. Write: memory.add(await collectTransitions(...))');
  const isFlat = isRecord(given) && 'observations' in given;
  const transitions = isFlat ? (given as unknown as Transitions) : fromList(Array.isArray(given) ? given : [given]);
  const rows = transitions.rewards?.length;
  const check = (key: keyof Transitions, type: Float32ArrayConstructor | Uint8ArrayConstructor, length: number): void =>
    assertColumn(`memory.add: ${key}`, transitions[key], type, length);
  const wholeRows = (key: keyof Transitions): number => Math.ceil((transitions[key]?.length ?? 0) / rows) * rows || 0;
  check('rewards', Float32Array, rows);
  check('observations', Float32Array, wholeRows('observations'));
  check('nextObservations', Float32Array, wholeRows('observations'));
  check('actions', Float32Array, wholeRows('actions'));
  check('terminated', Uint8Array, rows);
  check('truncated', Uint8Array, rows);
  for (const key of ['actionMasks', 'nextActionMasks'] as const) {
    if (transitions[key]) check(key, Float32Array, wholeRows(transitions.actionMasks ? 'actionMasks' : key));
  }
  // A dataset's rows follow one another. Other flat rows are one step of as many environments.
  return { transitions, stride: isFlat && !('episodes' in given) ? rows : 1 };
}
