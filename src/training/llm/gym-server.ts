import { platform } from '../../core/platform.js';
import { connect } from '../../executors/calls.js';
import { CLOSE_GRACE_MS, type Link, settlesWithin } from '../../executors/executor.js';
import type { Excerpt } from '../../llm/gyms/excerpts.js';
import type { FailureCounts } from '../../llm/gyms/failures.js';
import type { EvalResult, GymSession, PreparedGym } from '../../llm/gyms/gym.js';
import type { Policy } from '../../llm/learner.js';
import type { Job } from '../jobs/job.js';

export type Evaluated = Omit<EvalResult, 'samples'>;

/** What a job may ask of its gym, which meanwhile asks the job to generate and to score. */
export interface GymApi extends Pick<GymSession, 'batch'> {
  evaluate(withExcerpts: boolean): Promise<Evaluated>;
  sampleAnswers(nothing: undefined): Promise<Excerpt[] | undefined>;
  failures(nothing: undefined): Promise<FailureCounts | undefined>;
}

/** The gyms' end of the jobs' channels: on the calling thread, or on a cluster beside each job. */
export class GymServer {
  private readonly ports = new Set<MessagePort>();
  private readonly calls = new Set<Promise<unknown>>();

  /** `gyms` has one for each index in the population. */
  constructor(private readonly gyms: readonly PreparedGym[]) {}

  linkFor(job: Job): Link {
    return (port) => this.serve(job, port);
  }

  /** Ends the jobs that wait for a gym, lets `closeJobs` end the rest, and gives the gyms time to close what is open. */
  async close(closeJobs: () => Promise<void>): Promise<void> {
    for (const port of this.ports) port.close();
    await closeJobs();
    await settlesWithin(CLOSE_GRACE_MS, Promise.allSettled(this.calls));
  }

  private track<T>(call: Promise<T>): Promise<T> {
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  private serve({ slot, state: { id, hp }, carried }: Job, port: MessagePort): void {
    const ended = new AbortController();
    // Every open rollout listens to this signal.
    platform.get().allowManyListeners(ended.signal);
    this.ports.add(port);
    port.addEventListener('close', () => {
      this.ports.delete(port);
      ended.abort();
    });
    const policy: Policy = {
      generate: (request) => ask('generate', request),
      generateReference: (request) => ask('generateReference', request),
      logProbs: (request) => ask('logProbs', request),
    };
    const failures = carried as FailureCounts | undefined;
    const session = this.gyms[slot].session({ policy, id, hp, signal: ended.signal, failures });
    const api: GymApi = {
      batch: (iteration) => this.track(session.batch(iteration)),
      evaluate: async (withExcerpts) => {
        const { fitness, metrics, excerpts } = await this.track(session.evaluate());
        return { fitness, metrics, excerpts: withExcerpts ? excerpts : undefined };
      },
      sampleAnswers: async () =>
        session.sampleAnswers ? this.track(session.sampleAnswers()) : (await api.evaluate(true)).excerpts,
      failures: async () => session.failures,
    };
    const ask = connect<Policy>(port, api);
  }
}
