// What a browser provides for a run: the calling thread, the console and the user's loggers.
import { ConsoleLogger } from '../tracking/console.js';
import { combineLoggers } from '../training/loop/combine-loggers.js';
import type { RunOutputs } from '../training/loop/contracts.js';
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

async function openOutputs({ verbose, loggers }: RunSpec): Promise<RunOutputs> {
  const logger = combineLoggers([...(verbose ? [new ConsoleLogger([], consoleOutput)] : []), ...loggers]);
  return {
    start: async (_, info) => logger.start(info),
    progress: logger.progress,
    generation: async ({ history }) => logger.generation(history[history.length - 1]),
    async finish() {},
    end: async (_, summary) => logger.end(summary),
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
