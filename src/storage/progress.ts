import { printable, showBytes } from '../core/text.js';
import { tolerateClosedOutput } from './closed-output.js';

function write(text: string): void {
  const end = tolerateClosedOutput();
  process.stderr.write(text, end);
}

/** Shows a download's progress on standard error: one line that is redrawn on a terminal, or else a line every 10 s. */
export class Progress {
  private shownAt = -Infinity;
  private shown = -1;

  constructor(
    private readonly label: string,
    private readonly total: number,
  ) {}

  update(done: number): void {
    if (done < this.total && performance.now() - this.shownAt < (process.stderr.isTTY ? 200 : 10_000)) return;
    if (done === this.shown) return;
    [this.shownAt, this.shown] = [performance.now(), done];
    const line = `${printable(this.label, { oneLine: true })}: ${Math.floor((100 * done) / this.total)}% of ${showBytes(this.total)}`;
    // The line is cut to the terminal's width, since one that wraps cannot be redrawn.
    const fitted = line.slice(1 - (process.stderr.columns || 80));
    write(process.stderr.isTTY ? `\r${fitted}\x1b[K` : `${line}\n`);
  }

  close(): void {
    if (process.stderr.isTTY && this.shown >= 0) write('\n');
  }
}
