import type { Logger } from './logger.js';

/** Runs each step in turn, even if an earlier one fails, and then throws the first error. */
export async function tryEach(steps: readonly (() => unknown)[]): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

/** One logger that calls these in order, each with its own copy of the records. All hear of the end, even if one fails. */
export function combineLoggers(loggers: readonly Logger[]): Required<Logger> {
  return {
    async start(info) {
      for (const logger of loggers) await logger.start?.({ ...info, history: structuredClone(info.history) });
    },
    progress(steps) {
      for (const logger of loggers) logger.progress?.(steps);
    },
    async generation(record) {
      for (const logger of loggers) await logger.generation(structuredClone(record));
    },
    end: (summary) => tryEach(loggers.map((logger) => () => logger.end?.(summary))),
  };
}
