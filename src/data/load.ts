import { isList } from '../core/arrays.js';
import { isRecord, matching, parseOptions, pathSchema, signalSchema, z } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import type { HasSpaces } from '../env/space-data.js';
import { isSpace } from '../env/spaces.js';
import { readArrays } from './arrays.js';
import { datasetFiles } from './dataset-files.js';
import { minariIdSchema } from './minari-id.js';
import type { DatasetSource, LoadContext, OfflineData } from './types.js';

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

/** A source's name for error messages, and the function that reads it. */
function readerOf(source: unknown): [string, (context: LoadContext) => Promise<OfflineData>] {
  if (typeof source === 'string' || source instanceof URL) {
    const { dataset } = parseOptions('loadTransitions', z.object({ dataset: pathSchema }), { dataset: source });
    return [`the dataset ${dataset}`, (context) => datasetFiles.get().readTransitions(dataset, context)];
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
  return [`the dataset ${id}`, (context) => datasetFiles.get().readMinariById(id, remote, context)];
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
    const ErrorClass = [TypeError, RangeError].find((kind) => cause instanceof kind) ?? Error;
    throw new ErrorClass(`Cannot load ${name}: ${messageOf(cause)}`, { cause });
  }
}
