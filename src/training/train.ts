import { workerData } from 'node:worker_threads';
import type { Agent } from '../agent/agent.js';
import type { Algorithm } from '../agent/algorithm.js';
import type { MemberState } from '../agent/member.js';
import { withDefaults } from '../agent/population.js';
import type { ReplayBuffer } from '../buffers/replay.js';
import { resolveRef } from '../core/modules.js';
import { isRecord } from '../core/options.js';
import { usingEnv } from '../env/build-env.js';
import { assertSameSpaces } from '../env/space-data.js';
import type { VectorEnv } from '../env/vector-env.js';
import { nextId } from '../evolution/strategy.js';
import type { RunInfo } from '../tracking/logger.js';
import { type Resumed, readCheckpoint } from './checkpoint.js';
import { Control } from './control.js';
import { mean } from './evaluate.js';
import type { Plan } from './generation.js';
import { runLoop } from './loop.js';
import { assertAlike, distinguish, strategiesOf } from './next-population.js';
import type { FitnessFunction, Settings } from './options.js';
import { Outputs } from './outputs.js';
import { openExecutor, type Parts } from './placement.js';
import type { ReplaySettings } from './replay-job.js';
import type { RunState, TrainingResult } from './run-state.js';
import { loadFunction } from './workshop.js';

/** Unless `evalLoop` says otherwise, a fitness rests on at least this many episodes. */
const MIN_EPISODES = 8;

const TRAINED_BY = { 'on-policy': 'trainOnPolicy', 'off-policy': 'trainOffPolicy', offline: 'trainOffline' };

export function assertKind(owner: string, { name, kind }: Algorithm): void {
  if (TRAINED_BY[kind] !== owner)
    throw new TypeError(`${owner}: ${name} is an ${kind} algorithm. Use ${TRAINED_BY[kind]}`);
}

/** What a training function adds to the common settings: where its members' data comes from. */
export interface Regime {
  collector?: Parts['collector'];
  replay?: {
    memory: ReplayBuffer;
    settings: ReplaySettings;
    /** Identifies the dataset, which a resumed run must share. */
    dataset?: string;
    /** Starts a member's schedules, in a run that is not resumed. */
    prepare(state: MemberState): void;
    /** Called once, just before the first generation. A resumed run has its buffer from the checkpoint. */
    fill?(resumed: boolean): void;
  };
}

async function firstState(owner: string, settings: Settings, { replay }: Regime): Promise<Resumed> {
  const { pop, resume, seed, initHp } = settings;
  const members: readonly Agent[] = initHp ? pop.map((agent) => withDefaults(owner, agent, initHp)) : pop;
  const store = replay?.memory.storeFor(pop[0].observationSpace.size, pop[0].actionSpace.size);
  if (resume !== undefined) {
    const resumed = await readCheckpoint(resume, pop, store && { ...store, dataset: replay?.dataset });
    const [first] = resumed.run.population;
    const asked = structuredClone(first);
    replay?.prepare(asked);
    for (const [name, given, saved] of [
      ['seed', seed, resumed.run.seed],
      ['nStep', asked.hp.nStep, first.hp.nStep],
    ]) {
      if (given !== undefined && given !== saved)
        throw new TypeError(`${owner}: ${name} is ${given}, but the run to resume has ${name} ${saved}`);
    }
    return resumed;
  }
  // Episodes left open by an earlier run may be those of an environment with other options.
  const population = distinguish(members).map(({ state }) => structuredClone({ ...state, episodes: undefined }));
  for (const state of population) replay?.prepare(state);
  const run = {
    seed: seed ?? population[0].seed,
    population,
    elite: undefined,
    nextId: nextId(population),
    history: [],
    replay: store,
  };
  return { run, segments: [] };
}

/** The settings that loggers and the run folder record. */
function configOf(settings: Settings, run: RunState, plan: Plan, env: VectorEnv): RunInfo['config'] {
  const { pop, maxSteps, evoSteps, target, evalSteps, initHp, mutP, algo, envName } = settings;
  const describe = (strategy: object | undefined): unknown =>
    strategy && (Reflect.get(strategy, 'options') ?? 'custom');
  const { hp, search, net } = structuredClone(run.population[0]);
  return {
    algo,
    envName,
    numEnvs: env.numEnvs,
    size: pop.length,
    seed: run.seed,
    workers: plan.executor.workers,
    maxSteps,
    evoSteps,
    target,
    evalEpisodes: plan.episodes,
    evalSteps,
    hp,
    search,
    net,
    tournament: describe(plan.strategies?.tournament),
    mutation: describe(plan.strategies?.mutation),
    replay: run.replay && { capacity: run.replay.capacity, alpha: run.replay.alpha, ...plan.replay },
    initHp,
    mutP,
  };
}

async function fitnessOf(owner: string, { fitness }: Settings): Promise<FitnessFunction> {
  if (fitness === undefined) return (episodes) => mean(episodes.map((episode) => episode.return));
  return typeof fitness === 'function' ? fitness : loadFunction(resolveRef(`${owner}: fitness`, fitness));
}

async function trainParts(owner: string, settings: Settings, parts: Parts, regime: Regime): Promise<TrainingResult> {
  const { pop, env, evalEnv } = parts;
  const { replay } = regime;
  const {
    maxSteps,
    evoSteps,
    target,
    evalSteps,
    signal,
    onGeneration,
    envName = env.name,
    algo = pop[0].algorithm.name,
  } = settings;
  assertAlike(`${owner}: pop`, pop, pop[0]);
  assertSameSpaces('the population', pop[0], `env (${env.name})`, env);
  assertSameSpaces('the population', pop[0], `evalEnv (${evalEnv.name})`, evalEnv);
  const { run, segments } = await firstState(owner, settings, regime);
  const outputs = await Outputs.open(owner, settings, `${envName}-${algo}`, segments);
  const fitness = await fitnessOf(owner, settings);
  const control = Control.create(pop.length);
  const executor = await openExecutor(parts, settings.workers, control);
  try {
    const plan: Plan = {
      source: pop[0].source,
      executor,
      strategies: strategiesOf(settings),
      maxSteps,
      evoSteps,
      stride: pop[0].algorithm.kind === 'offline' ? 1 : env.numEnvs,
      target,
      episodes: (settings.evalLoop ?? Math.ceil(MIN_EPISODES / evalEnv.numEnvs)) * evalEnv.numEnvs,
      evalEnvs: evalEnv.numEnvs,
      evalSteps,
      fitness,
      withInfo: settings.fitness !== undefined,
      replay: replay?.settings,
    };
    // The user's buffer changes only now that nothing is left to refuse.
    if (run.replay) replay?.memory.adopt(run.replay);
    if (run.replay) run.replay.dataset ??= replay?.dataset;
    replay?.fill?.(settings.resume !== undefined);
    const config = configOf({ ...settings, envName, algo }, run, plan, env);
    return await runLoop(run, { plan, control, outputs, config, signal, onGeneration });
  } finally {
    await executor.close();
    if (run.replay) replay?.memory.adopt(run.replay);
  }
}

/** What the training functions share: check everything, open the outputs and an executor, and run the loop. */
export async function train(owner: string, settings: Settings, regime: Regime): Promise<TrainingResult> {
  if (isRecord(workerData) && 'finchRunner' in workerData) {
    throw new Error(
      `${owner} was called inside a worker, by a module that it loaded. A module that defines an environment or an algorithm must not start training when imported`,
    );
  }
  return usingEnv(owner, settings.env, (env) =>
    usingEnv(`${owner}: evalEnv`, settings.evalEnv ?? env, (evalEnv) =>
      trainParts(owner, settings, { pop: settings.pop, env, evalEnv, collector: regime.collector }, regime),
    ),
  );
}
