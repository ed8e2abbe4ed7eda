import type { MemberState } from '../agent/member/state.js';
import { withChannelOrder, withDefaults } from '../agent/population.js';
import type { ReplayBuffer } from '../buffers/replay.js';
import { rowShapeOf } from '../buffers/store.js';
import { assertOnePlace } from '../cluster/address.js';
import { loadFunction, resolveRef } from '../core/modules.js';
import { mean } from '../core/statistics.js';
import { usingEnv } from '../env/build-env.js';
import { assertSameSpaces } from '../env/space-data.js';
import { type Resumed, readCheckpoint } from './checkpoint.js';
import { Control } from './control.js';
import { EpisodeTrainer } from './episode-trainer.js';
import { runLoop } from './loop.js';
import { assertAlike, strategiesOf } from './next-population.js';
import type { FitnessFunction, Settings } from './options.js';
import { Outputs } from './outputs.js';
import { openExecutor, type Parts } from './placement.js';
import type { ReplaySettings } from './replay-job.js';
import type { TrainingResult } from './run-state.js';
import { assertDevice, assertNotInWorker, assertResumable, newRun, runConfig } from './start.js';

/** Unless `evalLoop` says otherwise, a fitness rests on at least this many episodes. */
const MIN_EPISODES = 8;

/** What a training function adds to the common settings: where its members' data comes from. */
export interface Regime {
  collector?: Parts['collector'];
  /** False scores a team by the mean of its agents' returns, and reports each. */
  sumScores?: boolean;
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
  const { pop, resume, seed, initHp, swapChannels } = settings;
  const members = pop.map((agent) =>
    withChannelOrder(owner, initHp ? withDefaults(owner, agent, initHp) : agent, swapChannels),
  );
  const store = replay?.memory.storeFor(rowShapeOf(pop[0]));
  if (resume !== undefined) {
    const resumed = await readCheckpoint(resume, pop, store && { ...store, dataset: replay?.dataset });
    const [first] = resumed.run.population;
    const asked = structuredClone(first) as MemberState;
    replay?.prepare(asked);
    assertResumable(owner, 'seed', seed, resumed.run.seed);
    assertResumable(owner, 'nStep', asked.hp.nStep, first.hp.nStep);
    return resumed;
  }
  const run = { ...newRun(members, seed), replay: store };
  for (const state of run.population) {
    // Episodes left open by an earlier run may be those of an environment with other options.
    state.episodes = undefined;
    replay?.prepare(state);
  }
  return { run, segments: [] };
}

async function fitnessOf(owner: string, { fitness }: Settings, agents: number): Promise<FitnessFunction> {
  if (fitness === undefined) return (episodes) => mean(episodes.map((episode) => episode.return)) / agents;
  return typeof fitness === 'function' ? fitness : loadFunction(resolveRef(`${owner}: fitness`, fitness));
}

async function trainParts(owner: string, settings: Settings, parts: Parts, regime: Regime): Promise<TrainingResult> {
  const { pop, env, evalEnv } = parts;
  const { replay, sumScores } = regime;
  const byAgent = sumScores === false;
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
  await assertDevice(owner, settings);
  const strategies = strategiesOf(settings, pop);
  const { run, segments } = await firstState(owner, settings, regime);
  const outputs = await Outputs.open(owner, settings, `${envName}-${algo}`, segments);
  const fitness = await fitnessOf(owner, settings, (byAgent && env.possibleAgents?.length) || 1);
  const control = Control.create(pop.length);
  const executor = await openExecutor(owner, parts, settings, control);
  try {
    const episodes = (settings.evalLoop ?? Math.ceil(MIN_EPISODES / evalEnv.numEnvs)) * evalEnv.numEnvs;
    const trainer = new EpisodeTrainer(executor, {
      device: settings.device,
      maxSteps,
      evoSteps,
      stride: pop[0].algorithm.kind === 'offline' ? 1 : env.numEnvs,
      target,
      episodes,
      evalEnvs: evalEnv.numEnvs,
      evalSteps,
      fitness,
      byAgent,
      withInfo: settings.fitness !== undefined,
      replay: replay?.settings,
    });
    // The user's buffer changes only now that nothing is left to refuse.
    if (run.replay) replay?.memory.adopt(run.replay);
    if (run.replay) run.replay.dataset ??= replay?.dataset;
    replay?.fill?.(settings.resume !== undefined);
    const config = {
      algo,
      envName,
      numEnvs: env.numEnvs,
      workers: executor.workers,
      maxSteps,
      evoSteps,
      evalEpisodes: episodes,
      evalSteps,
      sumScores,
      ...runConfig(settings, run, strategies),
      net: structuredClone((run.population[0] as MemberState).net),
      replay: run.replay && { capacity: run.replay.capacity, alpha: run.replay.alpha, ...replay?.settings },
    };
    const plan = { kin: pop[0], trainer, strategies, maxSteps, target };
    const stage = settings.report
      ? (await import('./report/film.js')).filmStage(pop[0], evalEnv, { seed: run.seed, evalSteps, signal })
      : undefined;
    return await runLoop(run, { plan, control, outputs, config, stage, signal, onGeneration });
  } finally {
    await executor.close();
    if (run.replay) replay?.memory.adopt(run.replay);
  }
}

/** What the training functions share: check everything, open the outputs and an executor, and run the loop. */
export async function train(owner: string, settings: Settings, regime: Regime): Promise<TrainingResult> {
  assertNotInWorker(owner);
  assertOnePlace(owner, settings);
  return usingEnv(owner, settings.env, (env) =>
    usingEnv(`${owner}: evalEnv`, settings.evalEnv ?? env, (evalEnv) =>
      trainParts(owner, settings, { pop: settings.pop, env, evalEnv, collector: regime.collector }, regime),
    ),
  );
}
