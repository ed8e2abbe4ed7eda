// Entries become a nested config, with the schema's spelling and types; and back.

import type { AlgorithmBase } from '../../src/agent/algorithm/definition.js';
import { isPlainObject, parseOptions, z } from '../../src/core/options.js';
import { ArgumentText, adviceOn, fieldsOf, readValue, unwrapped } from '../../src/core/overrides.js';
import { Problems } from '../../src/core/problems.js';
import { foldName, messageOf, show } from '../../src/core/text.js';
import { isDatasetId } from '../../src/data/text/formats.js';
import type { Scope } from '../../src/training/spec/option.js';
import { SCOPES } from '../../src/training/spec/options.js';
import { UsageError } from '../exit.js';
import { type Entry, findPath, refuse, snakeCase, type Warnings, whereOf } from './entry.js';
import { isOlderForm, olderAdviceOn } from './init-hp.js';
import { type KeyInfo, keyInfo } from './schema.js';

type Schema = z.core.$ZodType;
type Tree = Record<string, unknown>;

/** The entry's place in the schema. Under a key that holds the user's own data, there is no schema. */
function locate(root: z.ZodType, entry: Entry): { path: string[]; schema: Schema | undefined; along: KeyInfo[] } {
  const along: KeyInfo[] = [];
  let schema: Schema | undefined = root;
  const path = entry.path.map((part, at) => {
    const fields = fieldsOf(schema);
    const names = Object.keys(fields ?? {});
    const name = names.find((known) => foldName(known) === foldName(part));
    if (fields && name === undefined) {
      const advice = isOlderForm(entry)
        ? olderAdviceOn(entry)
        : adviceOn(root, entry.path, at, names).replace(/(?<=["\s.])[a-z]\w+/g, snakeCase);
      throw new UsageError(`${whereOf(entry)}: unknown key ${show(entry.key)}. ${advice}`);
    }
    schema = name === undefined ? undefined : fields?.[name];
    const info = (schema && keyInfo.get(schema)) ?? {};
    along.push(info);
    if (info.forms) schema = info.forms[at + 1 < entry.path.length || isPlainObject(entry.value) ? 'section' : 'value'];
    return name ?? part;
  });
  return { path, schema, along };
}

/** The ways to read an entry, likeliest first: a folder may be called 2024, and `yes` is true to PyYAML. */
function readingsOf({ value, text }: Entry, schema: Schema): unknown[] {
  if (text === undefined) return [value];
  const inner = unwrapped(schema);
  const choice = inner instanceof z.ZodEnum && inner.options.find((name) => foldName(String(name)) === foldName(text));
  const isNumeral = /^([+-]?[\d._]+(e[+-]?\d+)?|inf|infinity)$/i.test(text);
  return [
    value,
    text,
    ...(choice ? [choice] : []),
    ...(/^(true|yes|on|false|no|off)$/i.test(text) ? [/^(true|yes|on)$/i.test(text)] : []),
    ...(isNumeral ? [readValue('', { path: [], value: new ArgumentText(text) }), [value]] : []),
  ];
}

/** The entry's value as the schema wants it. */
export function typed(entry: Entry, schema: Schema): unknown {
  const fitting = readingsOf(entry, schema).find((reading) => z.safeParse(schema, reading).success);
  if (fitting !== undefined) return fitting;
  if (/^[+-]?\d[\d.\s]*[,\s][\d,.\s]*$/.test(entry.text ?? ''))
    refuse(
      entry,
      `is ${show(entry.text)}. Write a number with a decimal point, and with _ or nothing between thousands`,
    );
  try {
    return parseOptions(whereOf(entry), z.object({ [entry.key]: schema }), { [entry.key]: entry.value })[entry.key];
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

function withFoundPath(entry: Entry, value: unknown, kind: KeyInfo['path']): unknown {
  if (!kind || typeof value !== 'string') return value;
  const found = findPath(entry, value);
  if (found || kind === 'maybe' || (kind === 'dataset' && isDatasetId(value))) return found ?? value;
  const places = entry.file ? 'beside the config or in the working directory' : 'in the working directory';
  return refuse(entry, `is ${JSON.stringify(value)}, but there is no such file ${places}`);
}

function put(tree: Tree, [name, ...rest]: string[], value: unknown): void {
  const present = Object.hasOwn(tree, name) && isPlainObject(tree[name]);
  if (rest.length > 0) {
    if (!present && value === undefined) return;
    if (!present) tree[name] = {};
    put(tree[name] as Tree, rest, value);
  } else if (value === undefined) delete tree[name];
  else if (!present || !isPlainObject(value)) tree[name] = value;
}

/** Refuses the keys that a run has no use for because its environment is a game, or because it is not. */
export function assertKeysFit(root: z.ZodType, origins: Origins, run: Parameters<Scope>[0], envName: string): void {
  const problems = new Problems();
  const reason = run.selfPlay
    ? `does not apply to self-play, which ${envName} needs`
    : `applies only to self-play, and ${envName} is no game of rivals for this algorithm`;
  for (const entry of origins.values())
    if (entry.value !== null && locate(root, entry).along.some(({ scope }) => scope && !scope(run)))
      problems.attempt(() => refuse(entry, reason), entry.line);
  problems.throwIfAny();
}

/** The entries that made a config, by its own dotted keys. */
export type Origins = ReadonlyMap<string, Entry>;

/** Whether an argument takes the place of what was set earlier at a dotted key. */
function replaces({ entry, path }: { entry: Entry; path: string[] }, name: string): boolean {
  if (entry.file !== undefined || isPlainObject(entry.value)) return false;
  return entry.value === null ? `${name}.`.startsWith(`${path.join('.')}.`) : name === path.join('.');
}

/** An entry that is refused is noted in `problems`, and left out. One that an argument replaces is not checked. */
export function assemble(
  root: z.ZodType,
  entries: readonly Entry[],
  algorithm: AlgorithmBase | undefined,
  warnings: Warnings,
  problems: Problems,
): { tree: Tree; origins: Origins } {
  const tree: Tree = {};
  const origins = new Map<string, Entry>();
  const rank = ({ file, implied }: Entry): number => (file === undefined ? 2 : implied ? 0 : 1);
  const located = entries
    .toSorted((a, b) => rank(a) - rank(b))
    .flatMap((entry) => {
      const place = (entry.removes ? new Problems() : problems).attempt(() => locate(root, entry), entry.line);
      return place ? { entry, ...place } : [];
    });
  const firstArgument = located.filter(({ entry }) => entry.file !== undefined).length;

  const add = ({ entry, path, schema, along }: (typeof located)[number], index: number): void => {
    const name = path.join('.');
    if (located.slice(Math.max(index + 1, firstArgument)).some((later) => replaces(later, name))) return;
    // Whether the run is one of self-play is known only once its environment is open.
    if (
      algorithm &&
      along.some(
        ({ scope }) => scope && !scope(algorithm) && !scope({ ...algorithm, selfPlay: SCOPES.online(algorithm) }),
      )
    ) {
      // AgileRL's files give every kind of mutation a weight.
      if (entry.value !== 0) warnings.ignored(entry);
      return;
    }
    const earlier = origins.get(name);
    if (earlier && rank(earlier) === 1 && rank(entry) === 1) {
      if (entry.value === null) return;
      if (earlier.value !== null && show(earlier.value) !== show(entry.value))
        refuse(entry, `sets what ${earlier.key} has set on line ${earlier.line}`);
    }
    origins.set(name, entry);
    const isSection = isPlainObject(entry.value) && fieldsOf(schema);
    if (entry.value === null && (schema || !entry.file)) put(tree, path, undefined);
    else if (isSection || !schema) put(tree, path, entry.value);
    else if (fieldsOf(schema))
      refuse(entry, `must be a section, with keys such as ${snakeCase(Object.keys(fieldsOf(schema) ?? {})[0])}`);
    else put(tree, path, withFoundPath(entry, typed(entry, schema), along.at(-1)?.path));
  };
  for (const [index, each] of located.entries()) problems.attempt(() => add(each, index), each.entry.line);
  return { tree, origins };
}

/** A config as it is written: the schema's keys in snake case and in order, and no empty section but the search. */
export function toFileForm(schema: Schema | undefined, value: unknown): unknown {
  const list = unwrapped(schema);
  if (list instanceof z.ZodArray && Array.isArray(value)) return value.map((item) => toFileForm(list.element, item));
  const fields = fieldsOf(schema);
  if (!fields || !isPlainObject(value)) return value;
  const parts = Object.entries(fields).flatMap(([name, field]) => {
    const part = toFileForm(field, value[name]);
    const isEmpty = field instanceof z.ZodPrefault && Object.keys(part ?? {}).length === 0;
    return part === undefined || isEmpty ? [] : [[snakeCase(name), part]];
  });
  return Object.fromEntries(parts);
}
