import { printable } from '../src/core/text.js';
import { EXIT } from './exit.js';

/** Sends to standard error what users' code prints, on any thread, and gives the one way left to standard output. */
export function reserveOutput(): (text: string) => void {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return (text) =>
    void write(`${text}\n`, (error) => {
      // A reader that has gone wanted no more. Any other failure loses the result.
      if (!error || (error as NodeJS.ErrnoException).code === 'EPIPE') return;
      printStatus(`the result could not be written: ${error.message}`);
      process.exitCode = EXIT.failed;
    });
}

export function printStatus(message: string): void {
  console.error(`finch: ${printable(message)}`);
}

/** A score, short enough to read. */
export function rounded(value: number): string {
  return String(Number(value.toPrecision(5)));
}
