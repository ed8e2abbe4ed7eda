import { messageOf } from './text.js';

/** The errors of checks that do not depend on each other, gathered so that they are reported together. */
export class Problems {
  private readonly found: { cause: unknown; position: number }[] = [];

  /** Errors are listed by `position`, and then in the order in which they were added. */
  add(cause: unknown, position = Number.MAX_SAFE_INTEGER): void {
    this.found.push({ cause, position });
  }

  /** Gives the step's result, or adds its error and gives undefined. */
  attempt<T>(step: () => T, position?: number): T | undefined {
    try {
      return step();
    } catch (cause) {
      this.add(cause, position);
      return undefined;
    }
  }

  /** Throws a single error as it is, and several as a list. */
  throwIfAny(): void {
    const sorted = this.found.toSorted((a, b) => a.position - b.position);
    const lines = [...new Set(sorted.map(({ cause }) => messageOf(cause)))];
    if (lines.length === 1) throw sorted[0].cause;
    if (lines.length > 1) throw new TypeError([`the config has ${lines.length} errors:`, ...lines].join('\n  '));
  }
}
