/** Runs jobs somewhere. A job reports its own failure in its result; a rejection means that it could not be run. */
export interface Executor<Job, Result> {
  /** How many workers it has; 0 if it runs jobs on the calling thread. */
  readonly workers: number;
  /** The executor works on a copy of `job`. */
  run(job: Job): Promise<Result>;
  /** Stops what is still running and frees everything. */
  close(): Promise<void>;
}

/** What an executor needs on each thread: built once, given jobs one at a time, then closed. */
export interface JobRunner<Job, Result> {
  run(job: Job): Promise<Result>;
  close(): Promise<void>;
}

/** Waits for `work`, but no longer than `milliseconds`. Resolves to whether it settled in that time. */
export async function settlesWithin(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, milliseconds, false);
  });
  try {
    return await Promise.race([Promise.allSettled([work]).then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}

/** How long a job that was told to stop may take to do so, and then how long its environments may take to close. */
export const STOP_GRACE_MS = 500;
export const CLOSE_GRACE_MS = 5000;
