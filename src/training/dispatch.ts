import type { BaseState } from '../agent/member/member.js';
import { messageOf } from '../core/text.js';
import { warn } from '../core/warn.js';
import type { Executor, Link } from '../executors/executor.js';
import { TrainingError } from './run-state.js';

export interface Diverged<State> {
  outcome: 'diverged';
  state: State;
  cause: string;
}

export interface Failed {
  outcome: 'failed';
  error: unknown;
  steps: number;
  doing: string;
  /** Its environment's process died, so another attempt may succeed. */
  died?: boolean;
}

const ATTEMPTS = 3;

/** How a job ends. `Extra` is what it reports beside the member when it succeeds. */
export type Finished<State, Extra> = ({ outcome: 'done'; state: State; seconds: number } & Extra) | Diverged<State>;

/** The result of a job that threw. `state` is the member as it was before the job. */
export function thrown<State>(error: unknown, state: State, steps: number, doing: string): Diverged<State> | Failed {
  if (error instanceof Error && error.name === 'DivergenceError')
    return { outcome: 'diverged', state, cause: error.message };
  return { outcome: 'failed', error, steps, doing, died: error instanceof Error && error.name === 'EnvironmentDied' };
}

/** A failure that can cross to another thread. An error from user code may hold anything. */
export function sendableFailure(failed: Failed): Failed {
  try {
    return structuredClone(failed);
  } catch {
    return {
      ...failed,
      error: Object.assign(new Error(messageOf(failed.error)), { stack: (failed.error as Error).stack }),
    };
  }
}

/** Hands members' jobs to an executor, and turns a failure into a `TrainingError`. */
export class Dispatcher<Job extends { slot: number; state: BaseState }, Extra> {
  /** How long each member's last job took. It orders the jobs, and has no bearing on their results. */
  private durations = new Map<number | null, number>();

  constructor(
    readonly executor: Executor<Job, Finished<Job['state'], Extra> | Failed>,
    private readonly linkFor?: (job: Job) => Link,
  ) {}

  async runAll(jobs: readonly Job[], step: number): Promise<Finished<Job['state'], Extra>[]> {
    // The slowest go first, so that no worker is left alone with a long job at the end.
    const expected = jobs.map(({ state }) => this.durations.get(state.id) ?? this.durations.get(state.parent) ?? 0);
    const order = [...jobs.keys()];
    if (this.executor.workers > 1) order.sort((a, b) => expected[b] - expected[a]);
    const running: Promise<Finished<Job['state'], Extra>>[] = [];
    for (const slot of order) running[slot] = this.run(jobs[slot], step);
    const results = await Promise.all(running);
    this.durations = new Map(
      results.map((result) => [result.state.id, result.outcome === 'done' ? result.seconds : 0]),
    );
    return results;
  }

  async run(job: Job, step: number, attempt = 1): Promise<Finished<Job['state'], Extra>> {
    const result = await this.executor
      .run(job, this.linkFor?.(job))
      .catch((error: unknown): Failed => ({ outcome: 'failed', error, steps: 0, doing: 'training' }));
    if (result.outcome !== 'failed') return result;
    if (result.died && attempt < ATTEMPTS) {
      warn(`an environment died (${messageOf(result.error).split('\n')[0]}); running its job again`);
      return this.run(job, step, attempt + 1);
    }
    const site = { member: job.slot, step: step + result.steps };
    throw new TrainingError(
      `Member ${job.slot} (id ${job.state.id}) failed in ${result.doing} at step ${site.step}${result.died ? `, ${ATTEMPTS} times` : ''}`,
      result.error,
      site,
    );
  }
}
