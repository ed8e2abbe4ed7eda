import { isRecord } from '../core/options.js';
import { show } from '../core/text.js';

/**
 * Serializes `value` as Python's `json` does, with `NaN` and `Infinity` as bare numbers. Functions, symbols and
 * circular references become strings.
 */
export function pythonJson(value: unknown, ancestors: readonly unknown[] = []): string {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (typeof value === 'function' || typeof value === 'symbol' || ancestors.includes(value))
    return JSON.stringify(show(value));
  if (!isRecord(value) || value instanceof Date || value instanceof URL) return JSON.stringify(value ?? null);
  const path = [...ancestors, value];
  if (Symbol.iterator in value)
    return `[${Array.from(value as Iterable<unknown>, (item) => pythonJson(item, path)).join(',')}]`;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([name, item]) => `${JSON.stringify(name)}:${pythonJson(item, path)}`).join(',')}}`;
}
