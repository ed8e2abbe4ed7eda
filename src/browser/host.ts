// What a browser provides for a run: the calling thread, the console and the user's loggers.
import { ConsoleLogger } from '../tracking/console.js';
import type { RunOutputs } from '../training/loop/contracts.js';
import type { Logger } from '../training/loop/logger.js';
import type { RunHost } from '../training/setup.js';
import { FILES, TRACKING } from '../training/spec/options.js';
import type { RunSpec } from '../training/spec/spec.js';
import { needsNode } from './needs-node.js';

const PORTABLE_TRACKING = ['verbose', 'loggers', 'onGeneration'];
/** The options that need files, threads or sockets, unless they are false or 0. */
const NODE_OPTIONS = [
  ...Object.keys(FILES),
  ...Object.keys(TRACKING).filter((name) => !PORTABLE_TRACKING.includes(name)),
  'checkpoint',
  'workers',
  'cluster',
];

function assertCanTrain(spec: RunSpec): void {
  const given = NODE_OPTIONS.filter((name) => Reflect.get(spec, name));
  if (given.length === 0) return;
  throw new TypeError(`${spec.owner}: ${given.join(', ')} ${given.length === 1 ? 'needs' : 'need'} Node.js`);
}

const consoleOutput = {
  isTTY: false,
  columns: 0,
  write(text: string): boolean {
    console.info(text.trimEnd());
    return true;
  },
};

async function openOutputs({ verbose, loggers: own }: RunSpec): Promise<RunOutputs> {
  const loggers: Logger[] = [...(verbose ? [new ConsoleLogger([], consoleOutput)] : []), ...own];
  return {
    async start(_, info) {
      for (const logger of loggers) await logger.start?.({ ...info, history: structuredClone(info.history) });
    },
    progress(steps) {
      for (const logger of loggers) logger.progress?.(steps);
    },
    async generation({ history }) {
      for (const logger of loggers) await logger.generation(structuredClone(history[history.length - 1]));
    },
    async finish() {},
    async end(_, summary) {
      // Each logger is told, even if another fails.
      const errors: unknown[] = [];
      for (const logger of loggers) {
        try {
          await logger.end?.(summary);
        } catch (error) {
          errors.push(error);
        }
      }
      if (errors.length > 0) throw errors[0];
    },
    close() {},
  };
}

export const browserHost: RunHost = {
  defaultWorkers: 0,
  assertCanTrain,
  openOutputs,
  assertPortable: needsNode('cluster'),
  readCheckpoint: needsNode('resume'),
  openThreads: needsNode('workers'),
  openCluster: needsNode('cluster'),
};
