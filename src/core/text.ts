import { Service } from './service.js';

/**
 * Cuts each line off where a Redis URL starts: a password may hold anything, so nothing after that is safe to show.
 * Also drops the value that follows the name of an API key.
 */
export function withoutPasswords(text: string): string {
  return text.replace(/(rediss?:\/+).*/gi, '$1...').replace(/(api[_-]?key['"]?[\s:=]+['"]?)[\w.-]{12,}/gi, '$1...');
}

/**
 * Makes text safe to print on a terminal: control characters and bidirectional overrides become `?`. Line breaks and
 * tabs stay, unless `oneLine` is set.
 */
export function printable(text: string, { oneLine = false } = {}): string {
  return text.replace(/\r\n|[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (found) =>
    !oneLine && /[\n\t]/.test(found) ? found.slice(-1) : '?',
  );
}

/** Writes any value on one line, for people to read. */
export const inspector = new Service<(value: unknown) => string>('Showing a value', (value) => {
  if (typeof value === 'string') return `'${value}'`;
  if (typeof value === 'function') return `[Function: ${value.name}]`;
  if (typeof value !== 'object') return String(value);
  try {
    return JSON.stringify(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
});

/** A value, shortened to fit in an error message. */
export function show(value: unknown): string {
  const text = withoutPasswords(inspector.get()(value));
  return text.length > 120 ? `${text.slice(0, 117)}...` : text;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A name without case or separators, so that `BATCH_SIZE`, `batch_size` and `batchSize` are equal. */
export function foldName(name: string): string {
  return name.toLowerCase().replace(/[_\-\s]/g, '');
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      next[j] = Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
    }
    row = next;
  }
  return row[b.length];
}

/** A sentence that names the known name nearest to `name`, or lists them all when none is near. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return 'None is accepted here.';
  const typed = foldName(name).slice(0, 100);
  const [best] = known
    .map((candidate) => {
      const folded = foldName(candidate);
      const distance = editDistance(typed, folded);
      const contained = Math.min(typed.length, folded.length) > 3 && (folded.includes(typed) || typed.includes(folded));
      return { candidate, distance: contained ? Math.min(distance, 1.5) : distance };
    })
    .sort((a, b) => a.distance - b.distance);
  return best.distance <= Math.max(2, typed.length / 3)
    ? `Did you mean "${best.candidate}"?`
    : `Known: ${known.join(', ')}.`;
}

/** A user's value as JSON. What JSON can't hold, such as a bigint or a cycle, is written as text. */
export function toJson(value: unknown): string {
  const path: unknown[] = [];
  function replace(this: unknown, _key: string, item: unknown): unknown {
    path.length = path.indexOf(this) + 1;
    if (typeof item === 'bigint' || path.includes(item)) return show(item);
    if (typeof item === 'object') path.push(item);
    return item;
  }
  try {
    return JSON.stringify(value, replace) ?? 'null';
  } catch (error) {
    return JSON.stringify(`unreadable: ${messageOf(error)}`);
  }
}

/** Parses JSON. Returns undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function showBytes(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(0)} MB` : gigabytes(bytes);
}

export function gigabytes(bytes: number): string {
  return `${(bytes / 1e9).toFixed(1)} GB`;
}
