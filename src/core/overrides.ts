// Settings given as a nested object, as dotted keys or as `key=value`, in any letter case.

import { hasMethod, isPlainObject, isRecord, z } from './options.js';
import { parseYaml } from './packages.js';
import { foldName, messageOf, show, suggest } from './text.js';

/** Text from `key=value`. How it is read depends on the type of its key. */
export class ArgumentText {
  constructor(readonly text: string) {}
}

export interface Override {
  path: string[];
  value: unknown;
  /** Where the user wrote the setting, such as a file's line. Its errors start with this. */
  where?: string;
}

export const FORBIDDEN = ['__proto__', 'constructor', 'prototype'];
export const MAX_DEPTH = 16;
const MAX_LENGTH = 16_384;
const WORDS = new Map<string, unknown>([
  ['none', null],
  ['inf', Infinity],
  ['infinity', Infinity],
]);

/** Whether a value is a part of a config. A user's strategy is not, and is kept as the very object. */
function isSection(value: unknown): value is Record<string, unknown> {
  return isPlainObject(value) && !hasMethod(value, 'select') && !hasMethod(value, 'mutate');
}

function flatten(owner: string, path: string[], value: unknown): Override[] {
  const name = path.join('.');
  if (path.some((part) => FORBIDDEN.includes(part)))
    throw new TypeError(`${owner}: the key ${show(name)} is not allowed`);
  if (path.includes('')) throw new TypeError(`${owner}: the key ${show(name)} has an empty part`);
  if (path.length > MAX_DEPTH) throw new TypeError(`${owner}: ${show(name)} is nested more than ${MAX_DEPTH} deep`);
  if (!isSection(value) || (path.length > 0 && Object.keys(value).length === 0)) return [{ path, value }];
  return Object.entries(value).flatMap(([key, item]) => flatten(owner, [...path, ...key.split('.')], item));
}

/** Each setting of a config, in order. */
export function overridesOf(owner: string, config: unknown): Override[] {
  if (isPlainObject(config)) return flatten(owner, [], config);
  if (!Array.isArray(config))
    throw new TypeError(`${owner} must be an object or a list of key=value, got ${show(config)}`);
  return config.flatMap((entry) => {
    // Hydra marks a new key with a plus.
    const [, key, text] = (typeof entry === 'string' && entry.match(/^\+{0,2}([^=]+)=(.*)$/s)) || [];
    if (!key) throw new TypeError(`${owner}: ${show(entry)} is not of the form key=value`);
    return flatten(owner, key.trim().split('.'), new ArgumentText(text.trim()));
  });
}

function depthOf(text: string): number {
  let [depth, deepest] = [0, 0];
  for (const [bracket] of text.matchAll(/[[\]{}]/g)) {
    depth = Math.max(0, depth + ('[{'.includes(bracket) ? 1 : -1));
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}

/** An argument's text is read as YAML, with Python's `None`, `inf` and `1_000` too. Any other value is itself. */
export function readValue(owner: string, { path, value }: Override): unknown {
  if (!(value instanceof ArgumentText)) return value;
  const { text } = value;
  if (WORDS.has(text.toLowerCase())) return WORDS.get(text.toLowerCase());
  if (/^[+-]?\d+(_\d+)+(\.\d*)?$/.test(text)) return Number(text.replaceAll('_', ''));
  // A colon or a hash in a sentence is just text.
  if (!/^[[{'"]/.test(text) && /[\s#:&*!|>%@`,?]|^-$/.test(text)) return text;
  // The parser recurses, and compares each key with all before it.
  if (/^[[{]/.test(text) && (text.length > MAX_LENGTH || depthOf(text) > MAX_DEPTH))
    throw new TypeError(
      `${owner}: the value of ${path.join('.')} is longer than ${MAX_LENGTH} characters, or nested more than ${MAX_DEPTH} deep`,
    );
  try {
    return parseYaml(text, { maxAliasCount: 0, logLevel: 'error' });
  } catch (cause) {
    throw new TypeError(`${owner}: cannot read the value of ${path.join('.')}: ${messageOf(cause).split('\n')[0]}`);
  }
}

/** A schema without what makes it optional. */
export function unwrapped(schema: z.core.$ZodType | undefined): z.core.$ZodType | undefined {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? unwrapped(schema.unwrap()) : schema;
}

/** The keys of an object that takes no others. */
export function fieldsOf(schema: z.core.$ZodType | undefined): Record<string, z.core.$ZodType> | undefined {
  const object = unwrapped(schema);
  return object instanceof z.ZodObject && object.def.catchall instanceof z.ZodNever ? object.shape : undefined;
}

function keysOf(schema: z.core.$ZodType): string[] {
  const nested = Object.entries(fieldsOf(schema) ?? {});
  return nested.flatMap(([key, field]) => [key, ...keysOf(field).map((inner) => `${key}.${inner}`)]);
}

/** What to try in place of a key whose part `at` is unknown. */
export function adviceOn(root: z.ZodType, path: string[], at: number, siblings: string[]): string {
  // The right name in the wrong section is a better guess than a similar name in this one.
  const elsewhere = keysOf(root).find(
    (key) => foldName(key.slice(key.lastIndexOf('.') + 1)) === foldName(path[path.length - 1]),
  );
  return elsewhere && at === path.length - 1 ? `Did you mean "${elsewhere}"?` : suggest(path[at], siblings);
}

export const camelCase = (name: string): string =>
  name.replace(/(?<=[a-z\d])_([a-z\d])/g, (_, letter: string) => letter.toUpperCase());

/**
 * The nested object that the overrides make, with the schema's spelling of each key. A later one wins, and null unsets.
 * A key that the schema leaves open goes to camel case in an object. What lies under it, or in a record, is the user's
 * data, and stays as it is.
 */
export function nest(owner: string, root: z.ZodType, overrides: readonly Override[]): Record<string, unknown> {
  const nested: Record<string, unknown> = {};
  const place = (override: Override): void => {
    let schema: z.core.$ZodType | undefined = root;
    let verbatim = false;
    const path = override.path.map((part, at) => {
      const fields = fieldsOf(schema);
      verbatim ||= !(unwrapped(schema) instanceof z.ZodObject);
      const key = fields
        ? Object.keys(fields).find((name) => foldName(name) === foldName(part))
        : verbatim
          ? part
          : camelCase(part);
      if (key === undefined) {
        const advice = adviceOn(root, override.path, at, Object.keys(fields ?? {}));
        throw new TypeError(`${owner}: unknown key "${override.path.slice(0, at + 1).join('.')}". ${advice}`);
      }
      schema = fields?.[key];
      return key;
    });
    let value = override.value;
    if (value instanceof ArgumentText) {
      const read = readValue(owner, override);
      // A folder may be called 2024.
      const wantsText =
        (typeof read === 'number' || typeof read === 'boolean') &&
        schema &&
        !z.safeParse(schema, read).success &&
        z.safeParse(schema, value.text).success;
      value = wantsText ? value.text : read;
    }
    const parts = isSection(value) ? flatten(owner, path, value) : [];
    if (isSection(value) && schema) {
      if (Object.keys(value).length > 0) parts.forEach(place);
      return;
    }
    let section = nested;
    for (const key of path.slice(0, -1)) {
      if (!Object.hasOwn(section, key) || !isPlainObject(section[key])) section[key] = {};
      section = section[key] as Record<string, unknown>;
    }
    if (value === undefined || (value === null && schema)) delete section[path[path.length - 1]];
    else section[path[path.length - 1]] = value;
  };
  overrides.forEach(place);
  return nested;
}

/** What a config has at a dotted key. */
export function valueAt(config: object, key: string): unknown {
  return key.split('.').reduce<unknown>((section, name) => (isRecord(section) ? section[name] : undefined), config);
}

/** Sets a dotted key of a config, if the section that holds it is there. */
export function setAt(config: object, key: string, value: unknown): void {
  const dot = key.lastIndexOf('.');
  const section = dot < 0 ? config : valueAt(config, key.slice(0, dot));
  if (section) Reflect.set(section, key.slice(dot + 1), value);
}
