import { stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { isList } from '../core/arrays.js';
import { isRecord, matching, parseOptions, pathSchema, signalSchema, z } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import type { HasSpaces } from '../env/space-data.js';
import { isSpace } from '../env/spaces.js';
import { readArrays } from './arrays.js';
import type { LoadContext } from './builder.js';
import { readHdf5File } from './hdf5-layouts.js';
import { dataFolderOf, METADATA_FILE, readMinari } from './minari.js';
import { MAIN_FILE } from './minari-episodes.js';
import { downloadDataset } from './minari-hub.js';
import { minariIdSchema, storedFolder } from './minari-store.js';
import type { DatasetSource, OfflineData } from './types.js';

interface LoadTransitionsOptions {
  /** An environment, or anything with its two spaces. Shapes and actions are checked against them. */
  env?: HasSpaces;
  /** Stops reading or downloading, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

const optionsSchema = z.strictObject({
  env: matching<HasSpaces>(
    'an environment',
    (value) => isRecord(value) && isSpace(value.observationSpace) && isSpace(value.actionSpace),
  ).optional(),
  signal: signalSchema.optional(),
});

const byIdSchema = z.strictObject({ minariDatasetId: minariIdSchema, remote: z.boolean().default(false) });

async function readPath(path: string, context: LoadContext): Promise<OfflineData> {
  const found = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
    const advice = minariIdSchema.safeParse(path).success ? '. A Minari id goes in minariDatasetId' : '';
    throw new Error(`there is no such file or folder${advice}`);
  });
  if (found.isDirectory()) {
    const folder = dataFolderOf(path);
    if (!folder) throw new TypeError(`the folder is not a Minari dataset: it has no data/${METADATA_FILE}`);
    return readMinari(folder, context);
  }
  if (!found.isFile()) throw new TypeError('it is not an ordinary file');
  const folder = [MAIN_FILE, METADATA_FILE].includes(basename(path)) && dataFolderOf(dirname(path));
  return folder ? readMinari(folder, context) : readHdf5File(path, context);
}

async function readStored(id: string, remote: boolean, context: LoadContext): Promise<OfflineData> {
  const folder = storedFolder(id);
  if (!dataFolderOf(folder)) {
    if (!remote) throw new Error(`it is not in the local Minari store, at ${folder}. Set remote: true to download it`);
    await downloadDataset(id, folder, context.signal);
  }
  return readPath(folder, context);
}

/** What to call a source in errors, and how to read it. */
function readerOf(source: unknown): [string, (context: LoadContext) => Promise<OfflineData>] {
  if (typeof source === 'string' || source instanceof URL) {
    const { dataset } = parseOptions('loadTransitions', z.object({ dataset: pathSchema }), { dataset: source });
    return [`the dataset ${dataset}`, (context) => readPath(dataset, context)];
  }
  if (source instanceof Promise) throw new TypeError('loadTransitions: the dataset is a promise. Await it first');
  if (!isRecord(source) || isList(source)) {
    throw new TypeError(
      `loadTransitions: the dataset must be a path, { observations, actions, rewards, terminals } or { minariDatasetId }, got ${show(source)}`,
    );
  }
  if (!('minariDatasetId' in source || 'remote' in source)) {
    return ['the dataset', (context) => readArrays(source, context)];
  }
  const { minariDatasetId: id, remote } = parseOptions('loadTransitions', byIdSchema, source);
  return [`the dataset ${id}`, (context) => readStored(id, remote, context)];
}

/** Reads and checks a dataset for offline learning: arrays, an HDF5 file of D4RL or d3rlpy, or a Minari dataset. */
export async function loadTransitions(
  source: DatasetSource,
  options: LoadTransitionsOptions = {},
): Promise<OfflineData> {
  const context = parseOptions('loadTransitions', optionsSchema, options);
  const [name, read] = readerOf(source);
  try {
    context.signal?.throwIfAborted();
    return await read(context);
  } catch (cause) {
    context.signal?.throwIfAborted();
    const Kind = [TypeError, RangeError].find((kind) => cause instanceof kind) ?? Error;
    throw new Kind(`Cannot load ${name}: ${messageOf(cause)}`, { cause });
  }
}
