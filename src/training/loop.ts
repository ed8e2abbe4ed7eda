import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { Member } from '../agent/member/member.js';
import { merge } from '../buffers/sampler.js';
import type { RunInfo } from '../tracking/logger.js';
import type { Control } from './control.js';
import { nextGeneration, type Outcome, type Plan } from './generation.js';
import type { GenerationEvent, RunSettings } from './options.js';
import type { Outputs } from './outputs.js';
import type { Stage } from './report/showcase.js';
import {
  memberStepsOf,
  type RunState,
  resultOf,
  type StopReason,
  TrainingError,
  type TrainingResult,
} from './run-state.js';

const PROGRESS_MS = 100;

export interface LoopSetup<A extends Member = Member> extends Pick<RunSettings, 'signal' | 'onGeneration'> {
  plan: Plan<A>;
  control: Control;
  outputs: Outputs;
  config: RunInfo['config'];
  /** How a report shows the elite at work. */
  stage: Stage | undefined;
}

function eventOf(kin: Member, run: RunState): GenerationEvent<Hyperparameters, Member> {
  const record = structuredClone(run.history[run.history.length - 1]);
  let population: Member[] | undefined;
  let elite: Member | undefined;
  return {
    ...record,
    fitnesses: record.members.map((member) => member.fitness),
    get population() {
      population ??= run.population.map((state) => kin.copy(state));
      return population;
    },
    get elite() {
      elite ??= kin.copy(run.elite?.state ?? run.population[0]);
      return elite;
    },
  };
}

/** Waits for a generation while reporting its progress. Resolves to undefined as soon as the signal fires. */
async function watch(
  generation: Promise<Outcome>,
  stepsBefore: number,
  { control, outputs, signal }: LoopSetup,
): Promise<Outcome | undefined> {
  let timer: NodeJS.Timeout | undefined;
  let onAbort = (): void => {};
  const interruption = new Promise<undefined>((resolve, reject) => {
    onAbort = () => resolve(undefined);
    // Jobs on the calling thread start before this, and may have fired the signal themselves.
    if (signal?.aborted) onAbort();
    signal?.addEventListener('abort', onAbort);
    timer = setInterval(() => {
      try {
        outputs.progress(stepsBefore + control.steps);
      } catch (error) {
        reject(error);
      }
    }, PROGRESS_MS).unref();
  });
  try {
    return await Promise.race([generation, interruption]);
  } finally {
    clearInterval(timer);
    signal?.removeEventListener('abort', onAbort);
  }
}

/** The one generation loop. However it ends, it stops the jobs and saves the last finished generation. */
export async function runLoop<A extends Member>(
  first: RunState,
  setup: LoopSetup<A>,
): Promise<TrainingResult<Hyperparameters, A>> {
  const { plan, control, outputs, signal, config, stage } = setup;
  const started = performance.now() - 1000 * (first.history.at(-1)?.seconds ?? 0);
  const clock = (): number => Math.round(performance.now() - started) / 1000;
  let run = first;
  const reasonToStop = (): StopReason | undefined => {
    if (run.elite && plan.target !== undefined && run.elite.fitness >= plan.target) return 'target';
    if (memberStepsOf(run) >= plan.maxSteps) return 'maxSteps';
    return signal?.aborted ? 'aborted' : undefined;
  };

  let failure: TrainingError | undefined;
  const fail = (cause: unknown): void => {
    const step = memberStepsOf(run);
    failure ??=
      cause instanceof TrainingError ? cause : new TrainingError(`Training failed after step ${step}`, cause, { step });
  };
  try {
    await outputs.start(
      run,
      { config, totalSteps: plan.maxSteps * run.population.length, history: run.history },
      stage,
    );
    while (!reasonToStop()) {
      control.clear();
      const next = await watch(nextGeneration(plan, run, clock), run.history.at(-1)?.steps ?? 0, setup);
      if (!next) break;
      // Only here, so that the buffer always belongs to the last finished generation.
      if (run.replay) merge(run.replay, next.experiences);
      run = next.run;
      await outputs.generation(run);
      await setup.onGeneration?.(eventOf(plan.kin, run));
    }
    await outputs.finish(run);
  } catch (cause) {
    fail(cause);
  }

  control.stop();
  const result = resultOf(plan.kin, run, (!failure && reasonToStop()) || 'aborted');
  const { eliteFitness, steps, stopReason } = result;
  await outputs.end(run, { stopReason: failure ? 'error' : stopReason, eliteFitness, steps }).catch(fail);
  if (failure) throw Object.defineProperty(failure, 'result', { value: result });
  return result;
}
