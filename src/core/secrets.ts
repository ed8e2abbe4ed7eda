import { isPlainObject } from './options.js';
import { foldName } from './text.js';

/** A copy of some settings without the entries, at any depth, whose names end in `apiKey`, however that is spelled. */
export function withoutApiKeys<T>(settings: T): T {
  const copies = new Map<object, object>();
  const copy = (value: unknown): unknown => {
    if (!Array.isArray(value) && !isPlainObject(value)) return value;
    if (copies.has(value)) return copies.get(value);
    const result = Array.isArray(value) ? [] : {};
    copies.set(value, result);
    for (const [name, item] of Object.entries(value)) {
      if (name !== '__proto__' && !foldName(name).endsWith('apikey')) Reflect.set(result, name, copy(item));
    }
    return result;
  };
  return copy(settings) as T;
}
