import { printable } from './text.js';

const warned = new Set<string>();
let sink: (message: string) => void = (message) => console.warn(`finch: ${printable(message)}`);

/** Prints a warning on standard error. */
export function warn(message: string): void {
  sink(message);
}

/** Prints a warning, unless this thread has already printed the same one through this function. */
export function warnOnce(message: string): void {
  if (warned.has(message)) return;
  warned.add(message);
  sink(message);
}

/** Sends warnings to `to` instead. Workers pass theirs to the calling thread, which prints each once. */
export function redirectWarnings(to: (message: string) => void): void {
  sink = to;
}
