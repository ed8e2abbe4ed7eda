import type { MessagePort } from 'node:worker_threads';
import type { LlmAlgorithm } from '../../agent/algorithm/llm-definition.js';
import { loadAlgorithm } from '../../agent/algorithm/source.js';
import { Means } from '../../agent/learning/updates.js';
import { DivergenceError } from '../../agent/member/state.js';
import type { ResolvedRef } from '../../core/modules.js';
import { warnOnce } from '../../core/warn.js';
import type { Device } from '../../engine/index.js';
import { connect } from '../../executors/calls.js';
import type { JobRunner } from '../../executors/executor.js';
import type { EvalResult, GymSession } from '../../llm/gyms/gym.js';
import { LlmLearner, type LlmState } from '../../llm/learner.js';
import type { ModelData } from '../../llm/model/data.js';
import { Runtime } from '../../llm/runtime.js';
import { Control } from '../control.js';
import { type Failed, type Finished, sendableFailure, thrown } from '../dispatch.js';

/** Train a member for some iterations, then score it. Its gym is at the other end of the job's channel. */
export interface LlmJob {
  slot: number;
  state: LlmState;
  /** The number of its first batch. */
  first: number;
  /** Zero for nothing but a few of its answers. */
  budget: number;
  device: Device;
  withExcerpts?: boolean;
}

export type Graded = Omit<EvalResult, 'samples'>;
export type LlmJobResult = Finished<LlmState, Graded> | Failed;

/** What a job may ask of the calling thread, which meanwhile asks it to generate and to score. */
export interface Teacher extends Pick<GymSession, 'batch'> {
  evaluate(nothing: undefined): Promise<Graded>;
}

export class LlmRunner implements JobRunner<LlmJob, LlmJobResult> {
  private readonly runtime: Runtime;

  constructor(
    model: ModelData,
    private readonly algorithm: () => Promise<LlmAlgorithm>,
    private readonly control: Control,
  ) {
    this.runtime = new Runtime(model, control);
  }

  async run({ slot, state, first, budget, device }: LlmJob, port?: MessagePort): Promise<LlmJobResult> {
    const started = performance.now();
    let doing = 'setting up';
    let steps = 0;
    this.control.setRunning(slot, true);
    try {
      await this.control.yieldOrStop();
      const { definition } = await this.algorithm();
      const member = new LlmLearner(this.runtime, definition, { ...state });
      const graded = await member.onDevice(device, async (learner) => {
        const ask = connect<Teacher>(port as MessagePort, learner);
        const means = new Means();
        doing = 'training';
        while (steps < budget) {
          const { batch, metrics } = await ask('batch', first + steps);
          means.addAll(metrics);
          // Every rollout of one iteration may have failed.
          if (batch.length > 0) means.addAll(await learner.learn(batch));
          else learner.state.steps++;
          this.control.report(slot, ++steps);
        }
        const warning = budget > 0 && definition.diagnose?.(means.values, state.hp);
        if (warning) warnOnce(warning);
        doing = 'evaluation';
        const { fitness, metrics, excerpts } = await ask('evaluate', undefined);
        if (!Number.isFinite(fitness)) throw new DivergenceError(`its fitness is ${fitness}`);
        return { fitness, metrics: { ...means.values, ...metrics }, excerpts };
      });
      return { outcome: 'done', state: member.state, ...graded, seconds: (performance.now() - started) / 1000 };
    } catch (error) {
      return thrown(error, state, steps, doing);
    } finally {
      this.control.setRunning(slot, false);
    }
  }

  close(): Promise<void> {
    return this.runtime.close();
  }
}

export interface LlmRecipe {
  algorithm: ResolvedRef;
  model: ModelData;
}

/** The entry point of a worker thread. */
export function openRunner({
  recipe,
  control,
}: {
  recipe: LlmRecipe;
  control: SharedArrayBuffer;
}): JobRunner<LlmJob, LlmJobResult> {
  let algorithm: Promise<LlmAlgorithm> | undefined;
  const load = (): Promise<LlmAlgorithm> => {
    algorithm ??= loadAlgorithm(recipe.algorithm) as Promise<LlmAlgorithm>;
    return algorithm;
  };
  const runner = new LlmRunner(recipe.model, load, new Control(control));
  return {
    async run(job, port) {
      const result = await runner.run(job, port);
      return result.outcome === 'failed' ? sendableFailure(result) : result;
    },
    close: () => runner.close(),
  };
}
