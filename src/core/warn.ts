import { printable } from './text.js';

const warned = new Set<string>();
const rewordings = new Set<(message: string) => string>();
let sink: (message: string) => void = (message) => console.warn(`finch: ${printable(message)}`);

/** Prints a warning on standard error. */
export function warn(message: string): void {
  sink([...rewordings].at(-1)?.(message) ?? message);
}

/** Prints a warning, unless this thread has already printed the same one through this function. */
export function warnOnce(message: string): void {
  if (warned.has(message)) return;
  warned.add(message);
  warn(message);
}

/** Rewords this thread's warnings until the returned function is called. Of several rewordings, the latest applies. */
export function rewordWarnings(reword: (message: string) => string): () => void {
  rewordings.add(reword);
  return () => void rewordings.delete(reword);
}

/** Sends warnings to `to` instead. Workers pass theirs to the calling thread, which prints each once. */
export function redirectWarnings(to: (message: string) => void): void {
  sink = to;
}
