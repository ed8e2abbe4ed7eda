// The one path from a run's spec to its end.
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import { NotPortable } from '../core/not-portable.js';
import { platform } from '../core/platform.js';
import { warn } from '../core/warn.js';
import { nextId } from '../evolution/strategy.js';
import type { Executor } from '../executors/executor.js';
import { InlineExecutor } from '../executors/inline.js';
import { withEpisodeSetup } from './episodes/setup.js';
import { assertSchedulesApply } from './hp-schedules.js';
import { warnOfIdleOptions } from './idle-options.js';
import { Control } from './jobs/control.js';
import { Dispatcher } from './jobs/dispatcher.js';
import type { Job, JobResult } from './jobs/job.js';
import { MemberRunner } from './jobs/runner.js';
import { withLlmSetup } from './llm/setup.js';
import type { RunOutputs } from './loop/contracts.js';
import type { RunInfo } from './loop/logger.js';
import { type RunResult, runLoop } from './loop/loop.js';
import type { RunState } from './loop/run-state.js';
import { assertAlike, withUniqueIds } from './loop/selection.js';
import { checkMemory } from './memory-check.js';
import { withSelfPlaySetup } from './self-play/setup.js';
import { type PreparedRun, type RunHost, type RunSetup, runHost } from './setup.js';
import { type RunSpec, recordedOptions } from './spec/spec.js';
import { forSharing, type Strategies, strategiesOf } from './spec/strategies.js';

async function firstState(spec: RunSpec, { members, store }: RunSetup, host: RunHost): Promise<RunState> {
  const { owner, pop, resume, seed } = spec;
  if (resume !== undefined) {
    const run = await host.readCheckpoint(resume, pop, store);
    if (seed !== undefined && seed !== run.seed)
      throw new TypeError(`${owner}: seed is ${seed}, but the run to resume has seed ${run.seed}`);
    return run;
  }
  const population = withUniqueIds(members).map((member) => member.copy(member.state).state);
  return {
    seed: seed ?? population[0].seed,
    population,
    elite: undefined,
    nextId: nextId(population),
    history: [],
    replay: store,
  };
}

/** Checks the population and the device, and calls `use` while the run's environments are open. */
async function withSetup<T>(
  spec: RunSpec,
  host: RunHost,
  use: (setup: RunSetup, run: RunState, strategies: Strategies | undefined) => Promise<T>,
): Promise<T> {
  const { owner, pop } = spec;
  host.assertCanTrain(spec);
  assertAlike(`${owner}: pop`, pop, pop[0]);
  const strategies = strategiesOf(spec);
  await checkMemory(spec);
  const shared = strategies && {
    tournament: forSharing(strategies.tournament),
    mutation: forSharing(strategies.mutation),
  };
  const proceed = async (setup: RunSetup): Promise<T> => {
    const run = await firstState(spec, setup, host);
    assertSchedulesApply(spec, run);
    return use(setup, run, setup.shares ? shared : strategies);
  };
  if (spec.selfPlay) return withSelfPlaySetup(spec, proceed);
  return isLlmKind(pop[0].algorithm.kind) ? withLlmSetup(spec, host, proceed) : withEpisodeSetup(spec, proceed);
}

/** Jobs run on the cluster, or on threads, or on the calling thread if the user says so or their code can't travel. */
async function openExecutor(
  spec: RunSpec,
  prepared: PreparedRun,
  host: RunHost,
  control: Control,
): Promise<Executor<Job, JobResult>> {
  const { owner, pop, cluster, workers = host.defaultWorkers ?? prepared.defaultWorkers } = spec;
  const threads = Math.min(workers ?? platform.get().cores(), pop.length);
  if (threads > 0) {
    const recipe = await prepared.recipe();
    if (!(recipe instanceof NotPortable))
      return cluster ? host.openCluster(spec, recipe, control) : host.openThreads(threads, recipe, control);
    if (cluster) throw recipe.clusterError(owner);
    if (threads > 1 || workers !== undefined) warn(`training on the calling thread, since ${recipe.advice}.`);
  }
  return new InlineExecutor(new MemberRunner((envOptions) => prepared.openContext(control, envOptions), control));
}

/** The settings that every run has, for its loggers and its folder. */
function commonConfig(spec: RunSpec, run: RunState, strategies: Strategies | undefined): RunInfo['config'] {
  const describe = (strategy?: object): unknown => strategy && (Reflect.get(strategy, 'options') ?? 'custom');
  const { hp, search, schedules } = run.population[0];
  return {
    size: run.population.length,
    seed: run.seed,
    ...recordedOptions(spec),
    ...(spec.curriculum && { curriculum: true }),
    ...structuredClone({ hp, search, ...(schedules && { schedules }) }),
    tournament: describe(strategies?.tournament),
    mutation: describe(strategies?.mutation),
  };
}

/**
 * Throws what would keep a spec from training, apart from its outputs. It takes no step and writes nothing.
 * `withWorkers` also opens and closes the threads or the cluster.
 */
export function checkRun(spec: RunSpec, { withWorkers = false } = {}): Promise<void> {
  const host = runHost.get();
  return withSetup(spec, host, async (setup, run) => {
    const prepared = await setup.prepare(run);
    if (withWorkers) await (await openExecutor(spec, prepared, host, Control.create(spec.pop.length))).close();
    else warnOfIdleOptions(spec, run, prepared);
  });
}

interface Opened {
  setup: RunSetup;
  run: RunState;
  strategies: Strategies | undefined;
  outputs: RunOutputs;
}

async function train(spec: RunSpec, host: RunHost, { setup, run, strategies, outputs }: Opened): Promise<RunResult> {
  const [template] = spec.pop;
  const { algo = template.algorithm.name, envName = setup.envName } = spec;
  const prepared = await setup.prepare(run);
  warnOfIdleOptions(spec, run, prepared);
  const control = Control.create(spec.pop.length);
  const executor = await openExecutor(spec, prepared, host, control);
  try {
    prepared.start?.();
    const { schedule, source, scorer, curriculum } = prepared;
    const { maxSteps, evoSteps } = schedule;
    const jobs = new Dispatcher(executor, control, prepared.hooks);
    const basics = { algo, envName, workers: jobs.workers, maxSteps, evoSteps };
    const config = { ...basics, ...commonConfig(spec, run, strategies), ...prepared.config };
    const phases = { template, schedule, strategies, source, scorer, curriculum, jobs };
    return await runLoop(run, { ...phases, spec, outputs, config, recordingSource: prepared.recordingSource(jobs) });
  } finally {
    await prepared.close(() => executor.close());
  }
}

/** Checks everything, opens the outputs and an executor, and runs the loop. */
export function runTraining(spec: RunSpec): Promise<RunResult> {
  const host = runHost.get();
  return withSetup(spec, host, async (setup, run, strategies) => {
    const outputs = await host.openOutputs(spec, run, spec.envName ?? setup.envName);
    return train(spec, host, { setup, run, strategies, outputs }).finally(() => outputs.close());
  });
}
