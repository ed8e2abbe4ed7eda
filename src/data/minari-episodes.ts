import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isRecord } from '../core/options.js';
import { messageOf } from '../core/text.js';
import { type ColumnTree, treeOfRows } from './columns.js';
import { groupOf, keysOf, openColumns, withHdf5 } from './hdf5.js';
import { type TableFormat, TableReader } from './table-reader.js';
import type { Row } from './text/columns.js';

/** One episode of a Minari dataset, in any of its formats. */
export interface StoredEpisode {
  name: string;
  get(key: 'observations' | 'actions' | 'rewards' | 'terminations' | 'truncations'): ColumnTree;
  /** Gymnasium's `info["action_mask"]`, for the reset and for each step. */
  masks: ColumnTree | undefined;
}

type EpisodeVisitor = (episode: StoredEpisode) => Promise<void>;

export const HDF5_FILE = 'main_data.hdf5';
export const MASK_KEY = 'action_mask';

export function visitHdf5Episodes(folder: string, count: number, visit: EpisodeVisitor): Promise<void> {
  return withHdf5(join(folder, HDF5_FILE), 'r', async (file) => {
    for (let index = 0; index < count; index++) {
      const name = `episode_${index}`;
      const group = groupOf(file, name);
      if (!group) throw new TypeError(`${name} is missing, though metadata.json counts ${count} episodes`);
      const infos = groupOf(group, 'infos');
      await visit({
        name,
        get: (key) => openColumns(group, key, `${name}/${key}`),
        masks:
          infos && keysOf(infos).includes(MASK_KEY) ? openColumns(infos, MASK_KEY, `${name}/${MASK_KEY}`) : undefined,
      });
    }
  });
}

/**
 * Parquet and Arrow datasets have a folder for each episode and a row for each observation. Other columns end in
 * padding.
 */
export async function visitTableEpisodes(
  folder: string,
  format: TableFormat,
  count: number,
  visit: EpisodeVisitor,
  signal?: AbortSignal,
): Promise<void> {
  const reader = new TableReader(format, signal, true);
  try {
    for (let index = 0; index < count; index++) await visit(await readEpisode(index));
  } finally {
    await reader.close();
  }

  async function readEpisode(index: number): Promise<StoredEpisode> {
    const name = `episode_${index}`;
    const files = (await readdir(join(folder, String(index))).catch(() => []))
      .filter((file) => file.endsWith(`.${format}`) && !/^[._]/.test(file))
      .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
    if (files.length === 0) throw new TypeError(`${name} is missing, though metadata.json counts ${count} episodes`);
    let rows: Row[] = [];
    for (const file of files) {
      try {
        rows = rows.concat(await reader.read(join(folder, String(index), file)));
      } catch (cause) {
        throw new Error(`${index}/${file} is cut short, damaged or not ${format} (${messageOf(cause)})`, { cause });
      }
    }
    const masks = rows.map(({ infos }) => (isRecord(infos) ? infos[MASK_KEY] : undefined));
    return {
      name,
      get(key) {
        if (rows[0]?.[key] === undefined) throw new TypeError(`the key "${name}/${key}" is missing`);
        const values = rows.map((row) => row[key]);
        return treeOfRows(`${name}/${key}`, key === 'observations' ? values : values.slice(0, -1));
      },
      masks: masks[0] === undefined ? undefined : treeOfRows(`${name}/${MASK_KEY}`, masks),
    };
  }
}
