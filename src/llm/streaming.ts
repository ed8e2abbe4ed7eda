// Turns a completion that is still growing into text that will not change.

/** Takes the changing text of an answer, and gives what is new in it each time. */
export class Increments {
  private length = 0;

  next(text: string): string {
    const added = text.slice(this.length);
    this.length += added.length;
    return added;
  }
}

/** A decoded text without its last character, if later tokens hold the rest of that character's bytes. */
export function wholeCharacters(text: string): string {
  return text.replace(/\uFFFD{1,4}$/, '');
}

/** A text up to the first of the markers, or up to an ending that more text could turn into one. */
export function beforeMarkers(text: string, markers: readonly string[], { isFinal }: { isFinal: boolean }): string {
  let end = text.length;
  for (const marker of markers) {
    let at = text.indexOf(marker);
    for (let from = Math.max(0, text.length - marker.length); at < 0 && !isFinal && from < text.length; from++)
      if (marker.startsWith(text.slice(from))) at = from;
    if (at >= 0) end = Math.min(end, at);
  }
  return text.slice(0, end);
}

/**
 * The values that `produce` emits, as an async iterable that fails as `produce` does. If the reader leaves early, the
 * signal fires.
 */
export async function* emitted<T>(
  produce: (emit: (value: T) => void, signal: AbortSignal) => Promise<unknown>,
): AsyncGenerator<T> {
  const left = new AbortController();
  const values: T[] = [];
  let isDone = false;
  let wake = (): void => {};
  const emit = (value: T): void => {
    values.push(value);
    wake();
  };
  const finish = (): void => {
    isDone = true;
    wake();
  };
  const producing = produce(emit, left.signal);
  producing.then(finish, finish);
  try {
    while (values.length > 0 || !isDone) {
      if (values.length > 0) yield* values.splice(0);
      else
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
    }
    await producing;
  } finally {
    left.abort();
  }
}
