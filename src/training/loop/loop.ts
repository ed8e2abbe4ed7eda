import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import type { Member } from '../../agent/member/member.js';
import { mergeExperience } from '../../buffers/sampler.js';
import { platform } from '../../core/platform.js';
import { untilAborted } from '../../core/promise.js';
import { warn } from '../../core/warn.js';
import { agentFitnessesOf } from '../../evolution/strategy.js';
import type { RunSpec } from '../spec/spec.js';
import type { Curriculum, RecordingSource, RunOutputs } from './contracts.js';
import { nextGeneration, type Phases } from './generation.js';
import type { RunInfo } from './logger.js';
import { type GenerationEvent, TrainingError, type TrainingResult } from './result.js';
import { memberStepsOf, type RunState, totalStepsOf } from './run-state.js';
import { Interruption, limitReached, type StopReason } from './stopping.js';

const PROGRESS_MS = 100;

export type RunResult = TrainingResult<Hyperparameters, Member>;

interface LoopSetup extends Phases {
  spec: RunSpec;
  curriculum: Curriculum | undefined;
  outputs: RunOutputs;
  config: RunInfo['config'];
  recordingSource: RecordingSource;
}

function eventOf(template: Member, run: RunState): GenerationEvent<Hyperparameters, Member> {
  const record = structuredClone(run.history[run.history.length - 1]);
  let population: Member[] | undefined;
  let elite: Member | undefined;
  return {
    ...record,
    fitnesses: record.members.map((member) => member.fitness),
    get population() {
      population ??= run.population.map((state) => template.copy(state));
      return population;
    },
    get elite() {
      elite ??= template.copy(run.elite?.state ?? run.population[0]);
      return elite;
    },
  };
}

/** The result's agents are copies, so the user may do anything with them. */
function resultOf({ template, spec }: LoopSetup, run: RunState, stopReason: StopReason): RunResult {
  const { history } = run;
  return {
    elite: template.copy(run.elite?.state ?? run.population[0]),
    population: run.population.map((state) => template.copy(state)),
    fitnesses: history.map(({ members }) => members.map((member) => member.fitness)),
    eliteFitness: run.elite?.fitness ?? -Infinity,
    steps: history.at(-1)?.steps ?? 0,
    totalSteps: totalStepsOf(run),
    stopReason,
    ...(spec.selfPlay && {
      ratings: { ...history.at(-1)?.league?.ratings, ...(run.elite && { elite: run.elite.fitness }) },
    }),
    ...(spec.sumScores === false && { agentFitnesses: history.map(({ members }) => members.map(agentFitnessesOf)) }),
  };
}

/** Waits for `work`, and meanwhile reports the jobs' progress and their stalls. An error of a logger rejects. */
function withProgress<T>(work: Promise<T>, { jobs, outputs }: LoopSetup): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setInterval(() => {
      try {
        const stall = jobs.stalls.check();
        if (stall) warn(stall);
        outputs.progress(jobs.steps);
      } catch (error) {
        fail(error);
      }
    }, PROGRESS_MS);
    const stopWatching = platform.get().beforeEnd((cause) => {
      const members = jobs.stalls.membersBehind();
      if (cause === 'idle') fail(new Error(`${members} stalled, on a promise that can never settle`));
      else warn(`a call of exit() ended the run, and ${members} not finished. Any earlier checkpoint is whole`);
    });
    const end = (): void => {
      clearInterval(timer);
      stopWatching();
    };
    const fail = (error: unknown): void => {
      end();
      reject(error);
    };
    // In Node, a job that can never finish is noticed only when nothing else keeps the process alive.
    (timer as { unref?(): void }).unref?.();
    work.finally(end).then(resolve, reject);
  });
}

/** A resumed run whose task has changed gets a new fitness for its elite, which would otherwise keep its place. */
async function withCurrentElite(run: RunState, { scorer, jobs }: LoopSetup): Promise<RunState> {
  jobs.common = { envOptions: run.envOptions };
  const elite = run.elite && !run.elite.isStale && (await scorer.recheck?.(jobs, run, run.elite));
  if (!elite) return run;
  const [before, now] = [run.elite?.fitness, elite.fitness].map((fitness) => Number(fitness?.toPrecision(5)));
  warn(
    `the task has changed since the checkpoint, or does not repeat by its seeds. The elite now scores ${now}, not ${before}`,
  );
  const last = run.history[run.history.length - 1];
  return { ...run, elite, history: run.history.with(-1, { ...last, eliteFitness: elite.fitness }) };
}

/** The run with the curriculum's answer to its last generation. A checkpoint may or may not hold that already. */
async function withCurriculum(run: RunState, { curriculum, template }: LoopSetup): Promise<RunState> {
  const generation = run.history.length;
  if (!curriculum || generation === (run.curriculumAt ?? 0)) return run;
  return { ...(await curriculum(run, eventOf(template, run))), curriculumAt: generation };
}

/** The one generation loop. However it ends, it stops the jobs and saves the last finished generation. */
export async function runLoop(first: RunState, setup: LoopSetup): Promise<RunResult> {
  const { spec, schedule, jobs, outputs, config } = setup;
  const started = performance.now() - 1000 * (first.history.at(-1)?.seconds ?? 0);
  const clock = (): number => Math.round(performance.now() - started) / 1000;
  const limits = { ...spec, maxSteps: schedule.maxSteps };
  const interruption = new Interruption(limits);
  const { signal } = interruption;
  const onGeneration = spec.onGeneration as ((event: ReturnType<typeof eventOf>) => unknown) | undefined;
  let run = first;
  // A fitness from a task that the curriculum has just left does not meet the target.
  const stopReason = (): StopReason | undefined =>
    limitReached(run.elite?.isStale ? { ...limits, target: undefined } : limits, run.history.at(-1)) ?? signal.reason;

  let failure: TrainingError | undefined;
  const fail = (cause: unknown): void => {
    const step = memberStepsOf(run);
    failure ??=
      cause instanceof TrainingError ? cause : new TrainingError(`Training failed after step ${step}`, cause, { step });
  };
  try {
    const info = { config, totalSteps: schedule.maxSteps * run.population.length, history: run.history };
    await outputs.start(run, info, setup.recordingSource, signal);
    if (run.elite && !signal.aborted)
      run = (await withProgress(untilAborted(withCurrentElite(run, setup), signal), setup)) ?? run;
    run = await withCurriculum(run, setup);
    while (!stopReason()) {
      const next = await withProgress(untilAborted(nextGeneration(setup, run, clock), signal), setup);
      if (!next) break;
      // The buffer changes only here, so that it always belongs to the last finished generation.
      if (run.replay) mergeExperience(run.replay, next.experiences);
      run = next.run;
      await outputs.generation(run);
      await onGeneration?.(eventOf(setup.template, run));
      run = await withCurriculum(run, setup);
    }
    await outputs.finish(run);
  } catch (cause) {
    fail(cause);
  }

  interruption.close();
  jobs.stop();
  const result = resultOf(setup, run, (!failure && stopReason()) || 'aborted');
  const { eliteFitness, steps } = result;
  await outputs.end(run, { stopReason: failure ? 'error' : result.stopReason, eliteFitness, steps }).catch(fail);
  if (failure) throw Object.defineProperty(failure, 'result', { value: result });
  return result;
}
