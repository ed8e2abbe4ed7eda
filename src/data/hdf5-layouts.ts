import type { Group } from 'h5wasm/node';
import { type Table, TransitionBuilder } from './builder.js';
import { type Field, fieldOf, type Tree } from './columns.js';
import { flatTable } from './flat-table.js';
import { keysOf, treeIn, withHdf5 } from './hdf5.js';
import type { KnownSpaces, LoadContext, OfflineData } from './types.js';

/** d3rlpy 2 stores `observations_0`, `actions_0`, `rewards_0` and one flag, `terminated_0`, and so on for each episode. */
function d3rlpyEpisode(file: Group, keys: ReadonlySet<string>, index: number, spaces: KnownSpaces): Table {
  const name = `observations_${index}`;
  const parts = new Map<string, Tree>();
  while (keys.has(`${name}_${parts.size}`)) parts.set(String(parts.size), treeIn(file, `${name}_${parts.size}`));
  const rewards = fieldIn(file, `rewards_${index}`);
  const [{ rows }] = rewards;
  const [flag] = fieldIn(file, `terminated_${index}`);
  const read = (start: number, end: number): unknown[] =>
    Array.from({ length: end - start }, (_, i) => (start + i === rows - 1 ? flag.read(0, 1)[0] : 0));
  return {
    rewards,
    observations: fieldOf(name, parts.size > 0 ? parts : treeIn(file, name), spaces.observationSpace),
    actions: fieldOf(`actions_${index}`, treeIn(file, `actions_${index}`), spaces.actionSpace),
    terminated: [{ name: flag.name, rows, shape: [], read }],
  };
}

function fieldIn(file: Group, key: string): Field {
  return fieldOf(key, treeIn(file, key));
}

async function readD3rlpyEpisodes(file: Group, keys: ReadonlySet<string>, context: LoadContext): Promise<OfflineData> {
  const count = Number(fieldIn(file, 'num_episodes')[0].read(0, 1)[0]);
  let rows = 0;
  for (let index = 0; index < count; index++) rows += fieldIn(file, `rewards_${index}`)[0].rows;
  const builder = new TransitionBuilder(context, {}, rows);
  for (let index = 0; index < count; index++) await builder.add(d3rlpyEpisode(file, keys, index, builder.spaces));
  return builder.finish();
}

/** Reads a file in the layout of D4RL, or of either version of d3rlpy. */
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
    await builder.add(flatTable(keys, (key) => treeIn(file, key), builder.spaces));
    return builder.finish();
  });
}
