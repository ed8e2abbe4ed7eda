// Lets Optuna propose hyperparameters for Finch's learners. Its Python side is ../peers/optuna_peer.py.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { isNumeric } from '#src/agent/algorithm/hyperparameters.js';
import type { Attempt } from './attempt.js';
import { INTERVAL } from './tasks.js';

/** TPE starts from this many random trials. They are the first ones of random search. */
const STARTUP_TRIALS = 5;

/** The ranges with their scales, the first trials and the length of a trial, as the Python peers take them. */
export function studyOf(attempt: Attempt) {
  const { algorithm, search, trialSteps } = attempt.task;
  const ranges = Object.entries(algorithm.hyperparameters).flatMap(([name, entry]) => {
    if (!isNumeric(entry)) return [];
    const range = search?.[name] ?? entry.search;
    return range
      ? [[name, { ...range, scale: entry.scale ?? 'linear', integer: entry.integer ?? false }] as const]
      : [];
  });
  const first = attempt
    .candidates(STARTUP_TRIALS)
    .map(({ hp }) => Object.fromEntries(ranges.map(([name]) => [name, hp[name]])));
  return { seed: attempt.seed, ranges: Object.fromEntries(ranges), first, reports: trialSteps / INTERVAL };
}

/** Trains one trial after another, each reporting its fitness after every generation so that it can be pruned. */
export async function searchWithTpe(attempt: Attempt, python: string): Promise<void> {
  const script = fileURLToPath(new URL('../peers/optuna_peer.py', import.meta.url));
  const peer = spawn(python, [script, JSON.stringify(studyOf(attempt))], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: peer.stdout })[Symbol.asyncIterator]();
  const call = async <T>(request: string, value?: number): Promise<T> => {
    peer.stdin.write(`${JSON.stringify({ request, value })}\n`);
    const { value: line, done } = await lines.next();
    if (done) throw new Error('Optuna ended before the search did');
    return JSON.parse(line);
  };
  try {
    for (let trial = 0; !attempt.isOver; trial++) {
      const hp = await call<Record<string, number>>('ask');
      await attempt.train([attempt.candidates(trial + 1)[trial].clone({ hp })], {
        totalSteps: attempt.task.trialSteps,
        prune: ({ fitnesses }) => call<boolean>('report', fitnesses[0]),
      });
    }
  } finally {
    peer.stdin.end();
  }
}
