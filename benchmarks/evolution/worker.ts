// A child process of run.ts. It makes one attempt for each message.
import { Attempt, type AttemptResult } from './attempt.js';
import { METHODS, UNSHARED } from './methods.js';
import { tasksFor } from './tasks.js';

export interface Run {
  task: string;
  method: string;
  seed: number;
  /** The budget, in trainings. Without it, the run is to the threshold. */
  times?: number;
}

export type Result = Run & AttemptResult;

process.on('message', async (run: Run) => {
  const task = tasksFor(run.times).find(({ id }) => id === run.task);
  const method = [...METHODS, ...UNSHARED].find(({ id }) => id === run.method);
  if (!task || !method) throw new Error(`There is no run ${JSON.stringify(run)}`);
  const attempt = await Attempt.open(task, run.seed);
  await method.run(attempt);
  process.send?.({ ...run, ...(await attempt.finish()) } satisfies Result);
});
