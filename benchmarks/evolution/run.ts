// Compares evolution with other ways to find hyperparameters: `npm run bench:evolution -- --help`.
// It counts steps and not seconds, so its runs share the cores, and a seed repeats them to the bit.
import { fork } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { choose, wholeNumber } from '../arguments.js';
import { METHODS, UNSHARED } from './methods.js';
import { plotCurves, plotSteps } from './plots.js';
import { csv, tables } from './tables.js';
import { FIRST_TUNING_SEED, tasksFor } from './tasks.js';
import type { Result, Run } from './worker.js';

const idsOf = (items: readonly { id: string }[]): string => items.map(({ id }) => id).join(', ');

const USAGE = `Usage: npm run bench:evolution -- [--times N] [--tasks A,B] [--methods A,B] [--seeds N] [--tuning] [--out DIR]

  --times    Compares returns after N times the steps of one training, from the default ranges. Without it, the steps
             to a threshold are compared, from wide ranges.
  --tasks    ${idsOf(tasksFor(undefined))}
             and, with --times, ${idsOf(tasksFor(1).slice(tasksFor(undefined).length))}
  --methods  ${idsOf(METHODS)}
             and, only when named, ${idsOf(UNSHARED)}
  --seeds    Default 12.
  --tuning   Uses the seeds from ${FIRST_TUNING_SEED}, on which defaults may be chosen.
  --out      For the plots and every run's result. A run that it already holds is not repeated, so empty it after a
             change to Finch. Default .cache/evolution.`;

/** Starts a child process, and gives it runs from the queue until that is empty. */
function runWorker(queue: Run[], onResult: (result: Result) => void): Promise<void> {
  const child = fork(new URL('worker.ts', import.meta.url));
  const next = (): unknown => (queue.length > 0 ? child.send(queue.shift() as Run) : child.disconnect());
  child.on('message', (result: Result) => {
    onResult(result);
    next();
  });
  next();
  return new Promise((resolve, reject) =>
    child.on('exit', (status) => {
      if (status === 0) return resolve();
      queue.length = 0;
      reject(new Error('A run failed: see above.'));
    }),
  );
}

async function main(): Promise<void> {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: {
      times: text,
      tasks: text,
      methods: text,
      seeds: text,
      out: text,
      tuning: { type: 'boolean' },
      help: { type: 'boolean' },
    },
  });
  if (values.help) return console.log(USAGE);
  const { out = '.cache/evolution', tuning } = values;
  const times = values.times === undefined ? undefined : wholeNumber('times', values.times);
  const tasks = choose('task', tasksFor(times), values.tasks);
  const methods = choose('method', values.methods ? [...METHODS, ...UNSHARED] : METHODS, values.methods);
  if (tasks.some(({ env }) => env.startsWith('gymnasium:'))) process.env.FINCH_PYTHON ??= pythonEnv('evolution');
  const first = tuning ? FIRST_TUNING_SEED : 1;
  const seeds = Array.from({ length: wholeNumber('seeds', values.seeds ?? '12') }, (_, i) => first + i);
  if (!tuning && seeds.includes(FIRST_TUNING_SEED)) throw new Error(`Seeds from ${FIRST_TUNING_SEED} are for tuning.`);

  const log = join(out, 'runs.jsonl');
  mkdirSync(dirname(log), { recursive: true });
  const keyOf = (run: Run): string => [run.task, run.method, run.seed, run.times ?? []].flat().join(' ');
  const earlier = existsSync(log) ? readFileSync(log, 'utf8').split('\n').filter(Boolean) : [];
  const done = new Map(earlier.map((line): Result => JSON.parse(line)).map((result) => [keyOf(result), result]));
  const runs = seeds.flatMap((seed) =>
    tasks.flatMap((task) => methods.map((method) => ({ task: task.id, method: method.id, seed, times }))),
  );
  const queue = runs.filter((run) => !done.has(keyOf(run)));
  console.error(`${queue.length} runs to make; ${runs.length - queue.length} are taken from ${log}.`);
  const onResult = (result: Result): void => {
    done.set(keyOf(result), result);
    appendFileSync(log, `${JSON.stringify(result)}\n`);
    console.error(`${keyOf(result)}: ${result.finalReturn.toFixed(1)} after ${result.steps.toLocaleString('en-US')}`);
  };
  await Promise.all(
    Array.from({ length: Math.min(availableParallelism(), queue.length) }, () => runWorker(queue, onResult)),
  );

  const results = runs.flatMap((run) => done.get(keyOf(run)) ?? []);
  const groups = tasks.map((task) => ({
    task,
    rows: methods.map((method) => ({
      method,
      results: results.filter((result) => result.task === task.id && result.method === method.id),
    })),
  }));
  const name = join(out, `${tuning ? 'tuning' : 'evolution'}${times ? `-${times}x` : ''}`);
  writeFileSync(`${name}.csv`, csv(groups));
  if (times === undefined) {
    writeFileSync(`${name}-steps.svg`, plotSteps(groups));
    writeFileSync(`${name}-curves.svg`, plotCurves(groups));
  }
  console.log(tables(groups));
}

try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
