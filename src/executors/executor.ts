/** A function that is given the caller's end of a channel to a job, anew for each attempt. The channel closes when the attempt ends. */
export type Link = (port: MessagePort) => void;

/** Runs jobs somewhere. A job reports its own failure in its result; a rejection means that it could not be run. */
export interface Executor<Job, Result> {
  /** How many workers it has; 0 if it runs jobs on the calling thread. */
  readonly workers: number;
  /** The executor works on a copy of `job`. */
  run(job: Job, link?: Link): Promise<Result>;
  /** Stops what is still running and frees everything. */
  close(): Promise<void>;
}

/** What an executor needs on each thread: built once, given jobs one at a time, then closed. */
export interface JobRunner<Job, Result> {
  run(job: Job, port?: MessagePort): Promise<Result>;
  close(): Promise<void>;
}

/** Makes one attempt at a job, with the job's end of a channel if there is a link. */
export async function attempt<T>(link: Link | undefined, run: (port?: MessagePort) => Promise<T>): Promise<T> {
  if (!link) return run();
  const { port1, port2 } = new MessageChannel();
  link(port1);
  try {
    return await run(port2);
  } finally {
    port1.close();
  }
}

/** Waits for `work`, but no longer than `milliseconds`. Resolves to whether it settled in that time. */
export async function settlesWithin(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  let timer: ReturnType<typeof setTimeout> | undefined;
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
