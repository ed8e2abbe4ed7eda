import type { Group } from 'h5wasm/node';
import { TransitionBuilder } from './builder.js';
import { type ColumnTree, type Field, fieldOf } from './columns.js';
import { keysOf, openColumns, withHdf5 } from './hdf5.js';
import type { StepTable } from './step-table.js';
import { stepTableFromKeys } from './step-table.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

/**
 * d3rlpy 2 stores `observations_0`, `actions_0`, `rewards_0` and one flag, `terminated_0`, and so on for each episode.
 */
function d3rlpyEpisode(file: Group, keys: ReadonlySet<string>, index: number, spaces: KnownSpaces): StepTable {
  const name = `observations_${index}`;
  const parts = new Map<string, ColumnTree>();
  while (keys.has(`${name}_${parts.size}`)) parts.set(String(parts.size), openColumns(file, `${name}_${parts.size}`));
  const rewards = openField(file, `rewards_${index}`);
  const [{ rows }] = rewards;
  const [flag] = openField(file, `terminated_${index}`);
  const read = (start: number, end: number): unknown[] =>
    Array.from({ length: end - start }, (_, i) => (start + i === rows - 1 ? flag.read(0, 1)[0] : 0));
  return {
    rewards,
    observations: fieldOf(name, parts.size > 0 ? parts : openColumns(file, name), spaces.observationSpace),
    actions: fieldOf(`actions_${index}`, openColumns(file, `actions_${index}`), spaces.actionSpace),
    terminated: [{ name: flag.name, rows, shape: [], read }],
  };
}

function openField(file: Group, key: string): Field {
  return fieldOf(key, openColumns(file, key));
}

async function readD3rlpyEpisodes(file: Group, keys: ReadonlySet<string>, context: LoadContext): Promise<OfflineData> {
  const count = Number(openField(file, 'num_episodes')[0].read(0, 1)[0]);
  let rows = 0;
  for (let index = 0; index < count; index++) rows += openField(file, `rewards_${index}`)[0].rows;
  const builder = new TransitionBuilder(context, {}, rows);
  for (let index = 0; index < count; index++) await builder.add(d3rlpyEpisode(file, keys, index, builder.spaces));
  return builder.finish();
}

/** Reads a file in the format of D4RL, or of either version of d3rlpy. */
export function readHdf5File(path: string, context: LoadContext): Promise<OfflineData> {
  return withHdf5(path, 'r', async (file) => {
    const keys = keysOf(file);
    if (keys.includes('episode_0')) {
      throw new TypeError("it is part of a Minari dataset, and needs the dataset's metadata.json beside it");
    }
    if (keys.includes('num_episodes') && !keys.includes('rewards')) {
      return readD3rlpyEpisodes(file, new Set(keys), context);
    }
    const builder = new TransitionBuilder(context);
    await builder.add(stepTableFromKeys(keys, (key) => openColumns(file, key), builder.spaces));
    return builder.finish();
  });
}
