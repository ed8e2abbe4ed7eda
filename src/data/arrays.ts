import { isList } from '../core/arrays.js';
import { isRecord } from '../core/options.js';
import { foldName, show, suggest } from '../core/text.js';
import { assertSameSpaces } from '../env/space-data.js';
import { isSpace, type Space } from '../env/spaces.js';
import { TransitionBuilder } from './builder.js';
import { assertBinary, assertFinite, assertInSpace, assertLegal, assertMaskWidth, forEachEmptyMask } from './check.js';
import { type ColumnTree, partsOf, treeOfRows } from './columns.js';
import { COLUMN_KEYS, stepTableFromKeys } from './step-table.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

type Source = Record<string, unknown>;

const SPACE_KEYS = ['observationSpace', 'actionSpace'] as const;
const ACCEPTED_KEYS = new Set([...COLUMN_KEYS, ...SPACE_KEYS, 'size', 'episodes'].map(foldName));

/** The columns of one key's value: a list of rows, a flat array, or a record of those. */
function treeOf(name: string, value: unknown, { space, rows }: { space?: Space; rows?: number }): ColumnTree {
  if (!isList(value)) {
    if (!isRecord(value)) throw new TypeError(`${name} must be an array, got ${show(value)}`);
    const inner = partsOf(space);
    const parts = Object.entries(value);
    return new Map(parts.map(([key, part]) => [key, treeOf(`${name}.${key}`, part, { space: inner.get(key), rows })]));
  }
  if (isRecord(value[0])) return treeOfRows(name, value, space);
  const { length } = value;
  // If the length is not a multiple of the row count, the space gives the width, so the error can say how many rows it
  // has.
  const width = rows && length > 0 && length % rows === 0 ? length / rows : (space?.size ?? 1);
  if (length % width !== 0) {
    throw new RangeError(`${name} has ${length} values, but ${rows} rows of ${space} need ${(rows ?? 0) * width}`);
  }
  return {
    name,
    rows: length / width,
    shape: [width],
    read: (start, end) => (value as unknown[]).slice(start * width, end * width),
  };
}

/** The spaces that the source names. Throws if they differ from the environment's. */
function declaredSpaces(source: Source, { env }: LoadContext): KnownSpaces {
  const declared: KnownSpaces = {};
  for (const key of SPACE_KEYS) {
    const space = source[key];
    if (isSpace(space)) declared[key] = space;
    else if (space !== undefined) throw new TypeError(`${key} must be a space, got ${show(space)}`);
  }
  if (env) {
    const { observationSpace = env.observationSpace, actionSpace = env.actionSpace } = declared;
    assertSameSpaces('the dataset', { observationSpace, actionSpace }, 'the environment', env);
  }
  return declared;
}

/**
 * Whether the arrays have exactly the form of a result of `loadTransitions`, flags included. Values are not checked.
 */
function isOfflineData(source: Source): source is Source & OfflineData {
  const { size, episodes, observations, nextObservations, actions, rewards, terminated, truncated } = source;
  const { actionMasks, nextActionMasks } = source;
  if (typeof size !== 'number' || size < 1) return false;
  const isFlat = (array: unknown): array is Float32Array =>
    array instanceof Float32Array && array.length > 0 && array.length % size === 0;
  const isPair = (a: unknown, b: unknown): boolean => isFlat(a) && isFlat(b) && a.length === b.length;
  const isFlags = (array: unknown): array is Uint8Array => array instanceof Uint8Array && array.length === size;
  return (
    isPair(observations, nextObservations) &&
    isFlat(actions) &&
    isFlat(rewards) &&
    rewards.length === size &&
    ((actionMasks ?? nextActionMasks) === undefined || isPair(actionMasks, nextActionMasks)) &&
    isFlags(terminated) &&
    isFlags(truncated) &&
    terminated[size - 1] + truncated[size - 1] > 0 &&
    terminated.every((flag, row) => !(flag && truncated[row])) &&
    terminated.reduce((total, flag, row) => total + flag + truncated[row], 0) === episodes
  );
}

function checkInPlace(data: OfflineData, { observationSpace, actionSpace }: KnownSpaces, checkBounds: boolean): void {
  for (const key of ['observations', 'nextObservations', 'actions', 'rewards'] as const) {
    assertFinite(key, data[key], data[key].length / data.size);
  }
  for (const key of ['terminated', 'truncated', 'actionMasks', 'nextActionMasks'] as const) {
    const values = data[key];
    if (values) assertBinary(key, values, values.length / data.size);
  }
  for (const key of ['observations', 'nextObservations'] as const) {
    if (observationSpace) assertInSpace(key, data[key], observationSpace, false);
  }
  if (!actionSpace) return;
  assertInSpace('actions', data.actions, actionSpace, checkBounds);
  if (!data.actionMasks || !data.nextActionMasks) return;
  assertMaskWidth('actionMasks', data.actionMasks.length / data.size, actionSpace);
  assertLegal('actions', data.actions, data.actionMasks, actionSpace);
  forEachEmptyMask(data.nextActionMasks, actionSpace, (row) => {
    if (!data.terminated[row]) throw new RangeError(`nextActionMasks, row ${row}: leaves no legal action`);
  });
}

/** Reads arrays in memory, without changing them. An earlier result is checked and returned without a copy. */
export async function readArrays(source: Source, context: LoadContext): Promise<OfflineData> {
  const keys = Object.keys(source).filter((key) => source[key] !== undefined);
  // A misspelt "timeouts" would silently join episodes. D4RL's extra keys, infos and metadata, are harmless.
  const unknown = keys.find((key) => !ACCEPTED_KEYS.has(foldName(key)) && !/^(infos|metadata)(\/|$)/.test(key));
  if (unknown !== undefined) throw new TypeError(`unknown key "${unknown}". ${suggest(unknown, COLUMN_KEYS)}`);
  const builder = new TransitionBuilder(context, declaredSpaces(source, context));
  const table = stepTableFromKeys(keys, (key, hints) => treeOf(key, source[key], hints), builder.spaces);
  if (isOfflineData(source)) {
    checkInPlace(source, builder.spaces, context.env !== undefined);
    return source;
  }
  await builder.add(table);
  return builder.finish();
}
