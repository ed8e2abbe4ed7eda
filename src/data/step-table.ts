import { foldName } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
import { maskSize, type Space } from '../env/spaces.js';
import { type ColumnTree, type Field, fieldOf, widthOf } from './columns.js';
import type { KnownSpaces } from './types.js';

/** Consecutive steps, the form that every reader converts to. The last row ends an episode, whatever its flags say. */
export interface StepTable {
  observations: Field;
  actions: Field;
  rewards: Field;
  nextObservations?: Field;
  actionMasks?: Field;
  nextActionMasks?: Field;
  terminated?: Field;
  truncated?: Field;
  /** Marks the end of an episode, whether it terminated or was truncated. */
  dones?: Field;
  /** When present, this alone decides where episodes end. */
  episodeTerminals?: Field;
}

/** The accepted keys for each column. Case and underscores are ignored. */
const KEYS: Record<keyof StepTable, readonly string[]> = {
  observations: ['observations'],
  actions: ['actions'],
  rewards: ['rewards'],
  nextObservations: ['nextObservations'],
  actionMasks: ['actionMasks', 'masks'],
  nextActionMasks: ['nextActionMasks', 'nextMasks'],
  terminated: ['terminals', 'terminated', 'terminations'],
  truncated: ['timeouts', 'truncated', 'truncations'],
  dones: ['dones'],
  episodeTerminals: ['episodeTerminals'],
};

export const COLUMN_KEYS = Object.values(KEYS).flat();

/** Opens the data under a key. `rows` is given for every key but that of the rewards, which are opened first. */
type ColumnOpener = (key: string, hints: { space?: Space; rows?: number }) => ColumnTree;

/** Finds the columns of a dataset that keeps all its episodes in one set of arrays. */
export function stepTableFromKeys(keys: readonly string[], open: ColumnOpener, spaces: KnownSpaces): StepTable {
  let rows: number | undefined;
  const optional = (role: keyof StepTable, space?: Space): Field | undefined => {
    const [key, other] = keys.filter((name) => KEYS[role].some((known) => foldName(known) === foldName(name)));
    if (other) throw new TypeError(`the keys "${key}" and "${other}" mean the same. Give one of them`);
    return key === undefined ? undefined : fieldOf(key, open(key, { space, rows }), space);
  };
  const missing = (key: string): never => {
    throw new TypeError(`the key ${key} is missing. Found: ${keys.slice(0, 20).join(', ') || 'no keys'}`);
  };
  const rewards = optional('rewards') ?? missing('"rewards"');
  rows = rewards[0].rows;
  if (rows === 0) throw new RangeError(`it holds no transitions: ${rewards[0].name} is empty`);
  const table: StepTable = {
    rewards,
    observations: optional('observations', spaces.observationSpace) ?? missing('"observations"'),
    actions: optional('actions', spaces.actionSpace) ?? missing('"actions"'),
    nextObservations: optional('nextObservations', spaces.observationSpace),
    actionMasks: optional('actionMasks'),
    nextActionMasks: optional('nextActionMasks'),
    terminated: optional('terminated'),
    truncated: optional('truncated'),
    dones: optional('dones'),
    episodeTerminals: optional('episodeTerminals'),
  };
  if (!table.terminated && !table.dones) missing('"terminals" (or "terminated" or "dones")');
  // Some libraries store 1 - terminals as "masks".
  const masks = table.actionMasks;
  if (
    masks?.[0].name === 'masks' &&
    widthOf(masks) === 1 &&
    !(spaces.actionSpace && maskSize(spaces.actionSpace) === 1)
  ) {
    warnOnce('the dataset\'s "masks" has one value per row, so it is not an action mask and is left out');
    table.actionMasks = undefined;
  }
  return table;
}
