import { setMaxListeners } from 'node:events';
import type { MessagePort } from 'node:worker_threads';
import { connect } from '../../executors/calls.js';
import { CLOSE_GRACE_MS, type Link, settlesWithin } from '../../executors/executor.js';
import type { PreparedGym } from '../../llm/gyms/gym.js';
import type { Policy } from '../../llm/learner.js';
import type { LlmJob, Teacher } from './job.js';

/** The gyms' end of the jobs' channels: on the calling thread, or on a cluster beside each job. */
export class Classroom {
  private readonly ports = new Set<MessagePort>();
  private readonly lessons = new Set<Promise<unknown>>();

  /** `courses` has one for each slot. */
  constructor(private readonly courses: readonly PreparedGym[]) {}

  linkFor(job: LlmJob): Link {
    return (port) => this.serve(job, port);
  }

  /** Ends the jobs that wait for a gym, lets `closeJobs` end the rest, and gives the gyms time to close what is open. */
  async close(closeJobs: () => Promise<void>): Promise<void> {
    for (const port of this.ports) port.close();
    await closeJobs();
    await settlesWithin(CLOSE_GRACE_MS, Promise.allSettled(this.lessons));
  }

  private track<T>(lesson: Promise<T>): Promise<T> {
    this.lessons.add(lesson);
    return lesson.finally(() => this.lessons.delete(lesson));
  }

  private serve({ slot, state: { id, hp }, budget, withExcerpts }: LlmJob, port: MessagePort): void {
    const ended = new AbortController();
    // Every open rollout listens.
    setMaxListeners(0, ended.signal);
    this.ports.add(port);
    port.once('close', () => {
      this.ports.delete(port);
      ended.abort();
    });
    const policy: Policy = {
      generate: (request) => ask('generate', request),
      logProbs: (request) => ask('logProbs', request),
    };
    const lessons = this.courses[slot].session({ policy, id, hp, signal: ended.signal });
    const teacher: Teacher = {
      batch: (iteration) => this.track(lessons.batch(iteration)),
      evaluate: async () => {
        if (budget === 0 && lessons.sampleAnswers)
          return { fitness: 0, metrics: {}, excerpts: await this.track(lessons.sampleAnswers()) };
        const { fitness, metrics, excerpts } = await this.track(lessons.evaluate());
        return { fitness, metrics, excerpts: withExcerpts ? excerpts : undefined };
      },
    };
    const ask = connect<Policy>(port, teacher);
  }
}
