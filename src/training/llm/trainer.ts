import { setMaxListeners } from 'node:events';
import type { MessagePort } from 'node:worker_threads';
import { connect } from '../../executors/calls.js';
import { CLOSE_GRACE_MS, type Executor, settlesWithin } from '../../executors/executor.js';
import type { Course } from '../../llm/gyms/course.js';
import type { LlmState, Policy } from '../../llm/learner.js';
import { Dispatcher } from '../dispatch.js';
import type { Scored, Trainer } from '../generation.js';
import { memberStepsOf, type RunState } from '../run-state.js';
import type { Graded, LlmJob, LlmJobResult, Teacher } from './job.js';

export interface Schedule {
  maxSteps: number;
  evoSteps: number;
  evaluationInterval: number;
}

/** Trains language-model members. The model's work is done by the jobs, and the gyms' on the calling thread. */
export class LlmTrainer implements Trainer<LlmState> {
  private readonly jobs: Dispatcher<LlmJob, Graded>;
  private readonly ports = new Set<MessagePort>();
  private readonly lessons = new Set<Promise<unknown>>();

  /** `courses` has one for each slot. */
  constructor(
    executor: Executor<LlmJob, LlmJobResult>,
    private readonly courses: readonly Course[],
    private readonly schedule: Schedule,
  ) {
    this.jobs = new Dispatcher<LlmJob, Graded>(executor, (job) => (port) => this.serve(job, port));
  }

  /** Members are scored at every multiple of either interval, so a tournament always has fresh scores. */
  budget(before: number): number {
    const { maxSteps, evoSteps, evaluationInterval } = this.schedule;
    return Math.min(maxSteps - before, ...[evoSteps, evaluationInterval].map((every) => every - (before % every)));
  }

  evolvesAfter(steps: number): boolean {
    return steps % this.schedule.evoSteps === 0;
  }

  train(run: RunState, members: LlmState[], budget: number): Promise<Scored<LlmState>[]> {
    // By the members' own count, so that another run on the same population goes on to new batches.
    const first = Math.max(...members.map(({ steps }) => steps));
    return this.jobs.runAll(
      members.map((state, slot) => ({ slot, state, first, budget })),
      memberStepsOf(run),
    );
  }

  /** Ends the jobs that wait for a gym, and gives the gyms time to close what they have open. */
  async close(): Promise<void> {
    for (const port of this.ports) port.close();
    await this.jobs.executor.close();
    await settlesWithin(CLOSE_GRACE_MS, Promise.allSettled(this.lessons));
  }

  private track<T>(lesson: Promise<T>): Promise<T> {
    this.lessons.add(lesson);
    return lesson.finally(() => this.lessons.delete(lesson));
  }

  private serve({ slot, state: { id, hp } }: LlmJob, port: MessagePort): void {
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
    const lessons = this.courses[slot].teach({ policy, id, hp, signal: ended.signal });
    const teacher: Teacher = {
      batch: (iteration) => this.track(lessons.batch(iteration)),
      evaluate: () => this.track(lessons.evaluate()).then(({ fitness, metrics }) => ({ fitness, metrics })),
    };
    const ask = connect<Policy>(port, teacher);
  }
}
