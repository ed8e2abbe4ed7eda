// Reading and checking the keys of a `config.json`.
import { parseOptions, z } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { Json } from '../../storage/json.js';

export const parse = <Shape extends z.ZodRawShape>(shape: Shape, json: Json): z.output<z.ZodObject<Shape>> =>
  parseOptions('config.json', z.object(shape), json);

export const positive = z.number().gt(0);
export const settings = z.record(z.string(), z.unknown());

/** Throws if the setting `key` is given and is not one of `supported`. */
export function assertSupported(json: Json, key: string, ...supported: unknown[]): void {
  if (json[key] == null || supported.includes(json[key])) return;
  throw new Error(`its ${key} is ${show(json[key])}. Supported: ${supported.map(show).join(', ')}`);
}
