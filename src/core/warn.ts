import { printable } from './text.js';

const said = new Set<string>();
let sink: (message: string) => void = (message) => console.warn(`finch: ${printable(message)}`);

/** Prints one line on standard error. */
export function warn(message: string): void {
  sink(message);
}

/** Prints a line the first time that this thread is given it. */
export function warnOnce(message: string): void {
  if (said.has(message)) return;
  said.add(message);
  sink(message);
}

/** Sends warnings elsewhere. Workers hand theirs to the calling thread, which prints each once. */
export function redirectWarnings(to: (message: string) => void): void {
  sink = to;
}
