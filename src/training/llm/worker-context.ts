// How a worker trains and evaluates language-model members. The job's gym is at the other end of its channel.
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { loadAlgorithm } from '../../agent/algorithm/source.js';
import { Means } from '../../agent/learning/updates.js';
import { DivergenceError } from '../../agent/member/state.js';
import type { ResolvedRef } from '../../core/modules.js';
import { warnOnce } from '../../core/warn.js';
import { type Call, connect } from '../../executors/calls.js';
import { attempt } from '../../executors/executor.js';
import type { GymRecipe, GymSettings } from '../../llm/gyms/gym.js';
import { gymFromRecipe } from '../../llm/gyms/recipe.js';
import { Transcripts } from '../../llm/gyms/transcripts.js';
import { LanguageModel } from '../../llm/language-model.js';
import { LlmLearner, type LlmState } from '../../llm/learner.js';
import type { ModelData } from '../../llm/model/data.js';
import { Runtime } from '../../llm/runtime.js';
import { followingSchedules } from '../hp-schedules.js';
import type { Control } from '../jobs/control.js';
import type { Advance, Job, Trained, WorkerContext, WorkerRecipe } from '../jobs/job.js';
import { type Evaluated, type GymApi, GymServer } from './gym-server.js';

export interface LlmJob extends Job<LlmState> {
  /** The number of a training job's first batch. */
  firstBatch?: number;
  /** The iterations from a training job's start to the end of the run. */
  stepsLeft?: number;
  /** Whether an evaluation returns a few of the member's answers: with its score, or in place of it. */
  excerpts?: 'withScore' | 'withoutScore';
}

/** On a cluster the gyms run on the workers too, so that no token crosses the network. This is their plain data. */
export interface RemoteGyms {
  gyms: Omit<GymRecipe, 'code'>[];
  /** Which gym each index in the population has. */
  slots: number[];
  settings: Omit<GymSettings, 'model'>;
  withTranscripts: boolean;
}

export class LlmContext implements WorkerContext<LlmJob> {
  private readonly runtime: Runtime;
  private gyms: GymServer | undefined;
  private transcripts: Transcripts | undefined;

  constructor(
    model: ModelData,
    private readonly algorithm: LlmAlgorithm,
    control: Control,
  ) {
    this.runtime = new Runtime(model, control);
  }

  /** The recipe's code is that of the algorithm, and then that of each remote gym. */
  static async fromRecipe({ code, data, model }: WorkerRecipe, control: Control): Promise<LlmContext> {
    const [{ algorithm }, ...gymCode] = code as [{ algorithm: ResolvedRef }, ...object[]];
    const context = new LlmContext(model as ModelData, (await loadAlgorithm(algorithm)) as LlmAlgorithm, control);
    if (data) await context.openGyms(data as RemoteGyms, gymCode);
    return context;
  }

  async train(job: LlmJob, report: Advance, port?: MessagePort): Promise<Trained> {
    const { budget, firstBatch = 0, stepsLeft = budget, state } = job;
    const { output, learner } = await this.withGym(job, port, async (member, ask) => {
      const means = new Means();
      const set = (name: string, value: number): void => {
        member.state.hp = { ...member.state.hp, [name]: value };
      };
      const advance = followingSchedules(job, state, this.algorithm, set, report);
      for (let step = 0; step < budget; step++) {
        const { batch, metrics } = await ask('batch', firstBatch + step);
        means.addAll(metrics);
        // A batch is empty when every rollout of its iteration failed.
        if (batch.length > 0) means.addAll(await member.learn(batch, 'cpu', state.steps + stepsLeft));
        else member.state.steps++;
        await advance(1);
      }
      const warning = this.algorithm.definition.diagnose?.(means.values, state.hp);
      if (warning) warnOnce(warning);
      return { metrics: means.values, carried: await ask('failures', undefined) };
    });
    return { state: learner.state, ...output };
  }

  async evaluate(job: LlmJob, port?: MessagePort): Promise<Partial<Evaluated>> {
    const { output } = await this.withGym<Partial<Evaluated>>(job, port, async (_, ask) => {
      if (job.excerpts === 'withoutScore') return { excerpts: await ask('sampleAnswers', undefined) };
      const result = await ask('evaluate', job.excerpts === 'withScore');
      if (!Number.isFinite(result.fitness)) throw new DivergenceError(`its fitness is ${result.fitness}`);
      return result;
    });
    return output;
  }

  takeLog({ state }: LlmJob): unknown {
    return this.transcripts?.take(state.id);
  }

  close(): Promise<void> {
    const closeRuntime = (): Promise<void> => this.runtime.close();
    return this.gyms?.close(closeRuntime) ?? closeRuntime();
  }

  private async openGyms({ gyms, slots, settings, withTranscripts }: RemoteGyms, code: object[]): Promise<void> {
    const runtime = new Runtime(this.runtime.model);
    const model = new LanguageModel(runtime, (await runtime.tokenizer()).at(settings.date));
    this.transcripts = withTranscripts ? new Transcripts() : undefined;
    const built = await Promise.all(
      gyms.map((gym, i) => gymFromRecipe({ ...gym, code: code[i] }, this.transcripts?.observe)),
    );
    const opened = await Promise.all(built.map((gym) => gym.open({ ...settings, model, quiet: true })));
    this.gyms = new GymServer(slots.map((gym) => opened[gym]));
  }

  /** Runs `work` with the job's member on its device, and connected to its gym. */
  private async withGym<T>(
    job: LlmJob,
    port: MessagePort | undefined,
    work: (member: LlmLearner, ask: Call<GymApi>) => Promise<T>,
  ): Promise<{ output: T; learner: LlmLearner }> {
    const learner = new LlmLearner(this.runtime, this.algorithm.definition, { ...job.state });
    const output = await attempt(this.gyms?.linkFor(job), (ownPort = port) =>
      learner.onDevice(job.device, (member) => work(member, connect<GymApi>(ownPort as MessagePort, member))),
    );
    return { output, learner };
  }
}
