import { open } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Dataset, Entity, File, Group } from 'h5wasm/node';
import { messageOf } from '../core/text.js';
import type { Column, ColumnTree } from './columns.js';

/** HDF5's classes of integers, floats and enumerations, the last being how h5py stores booleans. */
const NUMERIC_CLASSES = [0, 1, 8];
const FLOAT_CLASS = 1;
const VARIABLE_LENGTH_CLASS = 9;
/** HDF5's filters 1 to 6 are deflate, shuffle, Fletcher-32, SZIP, N-bit and scale-offset. Higher ids are plug-ins. */
const LAST_BUILT_IN_FILTER = 6;

/** The innermost reason in HDF5's trace of an error, which runs to dozens of lines. */
function innermostReason(error: unknown): string {
  const text = messageOf(error);
  return [...text.matchAll(/#\d+: .* in \w+\(\): (.*)/g)].at(-1)?.[1] ?? text;
}

type Library = typeof import('h5wasm/node');

let failures = 0;

/**
 * A call that fails midway leaves its file open inside the library, which would then answer from its cache even when
 * the file has been replaced. So after a failure, later files get a new instance.
 */
function loadLibrary(): Promise<Library> {
  return failures === 0 ? import('h5wasm/node') : import(`${import.meta.resolve('h5wasm/node')}?after=${failures}`);
}

/** Runs calls into HDF5. If they fail, the error message starts with `failure`. */
export function callHdf5<T>(failure: string, call: () => T): T {
  try {
    return call();
  } catch (cause) {
    failures++;
    throw new Error(`${failure} (${innermostReason(cause)})`);
  }
}

/** Looks for HDF5's signature, which is at the start of the file or after a user block whose size is a power of two. */
async function isHdf5(path: string): Promise<boolean> {
  const file = await open(path, 'r');
  try {
    for (let position = 0; ; position = Math.max(512, 2 * position)) {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(8), 0, 8, position);
      if (bytesRead < 8) return false;
      if (buffer.toString('latin1') === '\x89HDF\r\n\x1a\n') return true;
    }
  } finally {
    await file.close();
  }
}

/** Opens a file to read, or creates one with `'x'`, and closes it after `use`. */
export async function withHdf5<T>(path: string, mode: 'r' | 'x', use: (file: Group) => Promise<T>): Promise<T> {
  if (mode === 'r' && !(await isHdf5(path))) throw new TypeError('it is not an HDF5 file');
  const h5wasm = await loadLibrary();
  // By default HDF5 prints its errors and goes on, and a failed read yields whatever was in memory.
  (await h5wasm.ready).activate_throwing_error_handler();
  const failure = mode === 'r' ? 'the HDF5 file is cut short or damaged' : 'the HDF5 file could not be written';
  const file: File = callHdf5(failure, () => new h5wasm.File(resolve(path), mode));
  let result: T;
  try {
    result = await use(file);
  } catch (error) {
    try {
      file.close();
    } catch {
      // A failure to close must not hide the error that caused it.
    }
    throw error;
  }
  callHdf5(failure, () => file.close());
  return result;
}

function isGroup(entity: Entity | null): entity is Group {
  return entity !== null && 'create_group' in entity;
}

function isDataset(entity: Entity | null): entity is Dataset {
  return entity !== null && 'write_slice' in entity;
}

export function keysOf(group: Group): string[] {
  return callHdf5('the HDF5 file is damaged', () => group.keys());
}

function entryOf(group: Group, key: string): Entity | null {
  return callHdf5(`${key} is damaged`, () => group.get(key));
}

/** The group under `key`, if there is one. */
export function groupOf(parent: Group, key: string): Group | undefined {
  const entity = entryOf(parent, key);
  return isGroup(entity) ? entity : undefined;
}

function columnOf(name: string, dataset: Dataset): Column {
  const { shape, type, size, filters } = callHdf5(`${name} is damaged`, () => ({
    ...dataset.metadata,
    filters: dataset.filters,
  }));
  const isRagged = type === VARIABLE_LENGTH_CLASS && shape?.length === 1;
  if (!NUMERIC_CLASSES.includes(type) && !isRagged) throw new TypeError(`${name} must hold numbers or booleans`);
  if (type === FLOAT_CLASS && size !== 4 && size !== 8) {
    throw new TypeError(`${name} holds float${8 * size}. Save it as float32 or float64`);
  }
  const plugin = filters.find(({ id }) => id > LAST_BUILT_IN_FILTER);
  if (plugin) throw new TypeError(`${name} is compressed with ${plugin.name || plugin.id}. Save it with gzip`);
  const isScalar = shape?.length === 0;
  const read: Column['read'] = (start, end) =>
    callHdf5(`${name} is damaged in rows ${start} to ${end - 1}`, () =>
      isScalar ? [dataset.value] : (dataset.slice([[start, end]]) as ArrayLike<unknown>),
    );
  return {
    name,
    rows: isScalar ? 1 : (shape?.[0] ?? 0),
    shape: shape?.slice(1) ?? [],
    read,
    bytes(row) {
      const values = read(row, row + 1);
      const bytes = isRagged ? values[0] : values;
      return bytes instanceof Uint8Array ? bytes : undefined;
    },
  };
}

/** The array under `key`, or the arrays of the group there. `name` is what errors call it. */
export function openColumns(group: Group, key: string, name = key, depth = 0): ColumnTree {
  const entity = entryOf(group, key);
  if (isDataset(entity)) return columnOf(name, entity);
  if (!isGroup(entity)) throw new TypeError(`the key "${name}" is missing`);
  // An HDF5 group may link to itself, which would recurse for ever.
  if (depth > 16) throw new RangeError(`${name} is nested too deeply`);
  return new Map(keysOf(entity).map((part) => [part, openColumns(entity, part, `${name}.${part}`, depth + 1)]));
}
